import { signIn } from "../api.js";
import { fill, h } from "../dom.js";
import { field } from "../filters.js";
import { themeButton } from "../theme.js";
import { brand, code } from "../widgets.js";

/** Draws the login page into the body, with the reason for being here, if there is one. */
export function loginPage(reason) {
  const input = h("input", { type: "password", id: "token", required: true, autocomplete: "current-password", "aria-describedby": "problem" });
  const problem = h("p.problem", { id: "problem", role: "alert" }, reason);
  const button = h("button.button.primary", "Sign in");

  async function onsubmit(event) {
    event.preventDefault();
    fill(problem);
    fill(button, "Signing in…");
    try {
      await signIn(input.value.trim());
    } catch (error) {
      fill(problem, error.message);
      fill(button, "Sign in");
      input.focus();
      input.select();
    }
  }

  document.title = "Sign in · Tidemark";
  fill(document.body, h("main.login",
    brand(),
    h("form.card", { onsubmit },
      h("h1", "Sign in"),
      h("p.muted", "Use ", code("TIDEMARK_ADMIN_TOKEN"), " or another token with the admin role. It is kept in this tab only."),
      field("Admin token", input),
      problem,
      button),
    themeButton()));
  input.focus();
}
