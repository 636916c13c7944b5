import { filterBar, newestFirst, selectFilter, streamFilter, textFilter } from "../filters.js";
import { rejectionCard } from "../rejection.js";
import { empty, heading } from "../widgets.js";

const CODES = ["EVENT_ID_CONFLICT", "STALE_INGESTION_EVENT", "INVALID_EVENT"];

export function rejectionsPage({ signal }) {
  return [
    heading("Rejections", "Deliveries that were refused and changed nothing, newest first."),
    filterBar(streamFilter(signal), selectFilter("Code", "code", CODES), textFilter("Operation id", "operationId", "Any")),
    newestFirst("rejections", "rejections", (rows) =>
      rows.length > 0 ? rows.map(rejectionCard) : empty("No rejections", "No conflicting, stale or invalid delivery matches.")),
  ];
}
