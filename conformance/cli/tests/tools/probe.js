// Put into a page before its own script, to use it as a reader would.
const trouble = [];
window.alert = () => trouble.push("alert");
window.addEventListener("error", (event) => trouble.push(event.message));
document.addEventListener("securitypolicyviolation", (event) => trouble.push(event.blockedURI));

const every = (selector) => [...document.querySelectorAll(selector)];

// The tally, and how many cases, findings and sections take up room.
function shown() {
  const count = (selector) => every(selector).filter((it) => it.offsetHeight > 0).length;
  return [document.querySelector("output").innerText, ...["tbody tr", ".finding", "section"].map(count)];
}

function type(text) {
  const box = document.querySelector("[type=search]");
  box.select();
  box.focus();
  document.execCommand("insertText", false, text);
  return shown();
}

function untick(status) {
  document.querySelector(`[value=${status}]`).click();
  return shown();
}

// The lines that stick out of their step's box. The first is its number.
function overflowing() {
  if (every(".step").length === 0) return ["there are no steps"];
  return every(".step").flatMap((step) => {
    const box = step.querySelector("rect").getBBox();
    const isOut = ({ x, y, width, height }) =>
      x < box.x || y < box.y || x + width > box.x + box.width || y + height > box.y + box.height;
    return [...step.querySelectorAll("text")].slice(1).filter((it) => isOut(it.getBBox())).map((it) => it.textContent);
  });
}

// For each arrow, whether it starts on the edge of one marked step and points at another's.
function arrows() {
  const boxes = every(".linked rect").map((it) => it.getBBox());
  const touched = ({ x, y }) =>
    boxes.findIndex((box) => [box.x, box.x + box.width].includes(x) && y > box.y && y < box.y + box.height);
  return every(".arrow").map((arrow) => {
    const from = touched(arrow.querySelector("path").getPointAtLength(0));
    const to = touched(arrow.querySelector("polygon").points[0]);
    return from >= 0 && to >= 0 && from !== to;
  });
}

function answer(value) {
  document.body.textContent = JSON.stringify(value);
}
