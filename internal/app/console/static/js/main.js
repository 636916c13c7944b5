// Shows the login page or the console, as the session and the address change.

import { signIn } from "./api.js";
import { loginPage } from "./pages/login.js";
import { session, takeLinkToken, token } from "./session.js";
import { shell } from "./shell.js";
import { applyTheme } from "./theme.js";

let view, showPage;

function draw(problem) {
  view?.abort();
  view = new AbortController();
  showPage = token() ? shell(view.signal) : undefined;
  if (showPage) showPage();
  else loginPage(problem);
}

function navigate() {
  const linked = takeLinkToken();
  if (linked) signIn(linked).catch((error) => draw(error.message)); // a bad link leaves a good session alone
  else if (showPage) showPage();
  else draw();
}

applyTheme();
session.addEventListener("change", (event) => draw(event.detail));
addEventListener("hashchange", navigate);
navigate();
