// @ts-check
"use strict";

const form = /** @type {HTMLFormElement} */ (document.getElementById("filter"));
const search = /** @type {HTMLInputElement} */ (form.querySelector("[type=search]"));
const tally = /** @type {HTMLOutputElement} */ (form.querySelector("output"));

/**
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
function all(selector) {
  return Array.from(document.querySelectorAll(selector));
}

/**
 * Shows the entries that have every word and a ticked status, and the groups that hold any.
 * @returns {void}
 */
function applyFilter() {
  const words = search.value.toLowerCase().split(/\s+/);
  const statuses = all("#filter :checked").map((box) => box.getAttribute("value"));
  for (const entry of all(".entry")) {
    const { status = "", words: own = "" } = entry.dataset;
    entry.hidden = !statuses.includes(status) || !words.every((word) => own.includes(word));
  }
  for (const group of all(".group")) {
    group.hidden = group.querySelector(".entry:not([hidden])") === null;
  }
  tally.value = `${all("td .entry:not([hidden])").length} of ${all("td .entry").length} shown`;
}

/**
 * A known finding starts closed, and a link should still lead into it.
 * @returns {void}
 */
function openTarget() {
  document.querySelector("details:target")?.setAttribute("open", "");
}

form.addEventListener("input", applyFilter);
form.addEventListener("submit", (event) => event.preventDefault());
window.addEventListener("hashchange", openTarget);
form.hidden = false;
applyFilter();
