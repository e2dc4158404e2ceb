// Each request, from asking to its outcome.

import { $, duration, empty, h, icon, moment, sync } from "./dom.js";
import { now, store } from "./store.js";

const ICONS = {
  asked: "personal", stage: "flag", approved: "check", refused: "lock", reminder: "bell", waiting: "clock", held: "lock",
};
const isOpen = (request) => ["waiting", "running", "held"].includes(request.status);

function step({ kind, text, at, detail }) {
  const words = h("div", {}, h("b", {}, text), detail && h("p", {}, detail));
  return h("li", { "data-kind": kind }, h("span.dot", {}, icon(ICONS[kind] ?? "cross")), words, at && h("time", {}, moment(at)));
}

function timeline(request, open) {
  const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const facts = Object.entries(request.arguments).map(([name, value]) => [h("dt", {}, name), h("dd", {}, shown(value))]);
  const status = h(`span.pill.${request.status}`, {}, request.status[0].toUpperCase() + request.status.slice(1));
  const summary = h("summary", {}, h("h3", {}, request.title), status, h("dl", {}, facts));
  return h("details.request", { open }, summary, h("ol.steps", {}, request.events.map(step)), h("code", {}, request.id));
}

const counted = (event) => (event.until ? { ...event, detail: `${duration(new Date(event.until) - now())} left` } : event);

export function drawRequests() {
  const { requests = [], error } = store.records;
  $("open-count").textContent = requests.filter(isOpen).length || "";
  const rows = requests.map((stored, index) => {
    const request = { ...stored, events: stored.events.map(counted) };
    return [request.id, request, (old) => timeline(request, old?.open ?? (index === 0 || isOpen(request)))];
  });
  const hint = error ?? "When a handler starts an action, its stages, votes, reminders and outcome appear here.";
  const none = () => empty("flag", error ? "Requests cannot be read" : "No requests yet", h("p", {}, hint));
  sync($("requests"), rows.length ? rows : [["none", hint, none]]);
}
