// Selecting, finding and zooming. Text from the page is only ever copied as text.

/** @type {(id: string) => HTMLElement} */
const byId = (id) => document.getElementById(id);
/** @type {(selector: string) => Element[]} */
const all = (selector) => [...document.querySelectorAll(selector)];

const [viewport, drawing, find] = ["viewport", "drawing", "find"].map(byId);
const headings = all("#operations thead th").map((cell) => cell.textContent);
const rows = all("#operations tbody tr");
const numbers = [...rows.keys()];
const drawn = all("#drawing [data-operation]").map((shape) => Number(shape.dataset.operation));
drawn.sort((a, b) => a - b);
const onCpu = numbers.filter((number) => rows[number].classList.contains("cpu"));
let selected = -1;
let zoom = 1;

/** @type {(tag: string, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @type {(number: number) => {type: string, name: string}} */
function caption(number) {
  const cells = rows[number].cells;
  return { type: cells[2].textContent, name: cells[cells.length - 1].textContent };
}

/** @type {(number: number) => HTMLElement} */
function link(number) {
  const made = element("a", `${number}\u00a0${caption(number).type}`);
  made.href = `#operation-${number}`;
  made.dataset.operation = number;
  return made;
}

/** @type {(number: number) => void} */
function showDetails(number) {
  const list = element("dl");
  const add = (heading, ...value) => list.append(element("dt", heading), element("dd", ...value));
  for (const cell of [...rows[number].cells].slice(3, -1)) {
    if (cell.textContent) add(headings[cell.cellIndex], cell.textContent);
  }
  for (const [heading, near, far] of [["Reads from", "to", "from"], ["Read by", "from", "to"]]) {
    const others = all(`#drawing [data-${near}="${number}"]`).map((edge) => edge.dataset[far]);
    if (others.length) add(heading, ...others.flatMap((other) => [link(other), " "]));
  }
  const { type, name } = caption(number);
  byId("details").replaceChildren(element("h3", `${number} ${type}`), element("code", name), list);
}

function centreSelection() {
  const shape = drawing.querySelector("g.selected")?.getBoundingClientRect();
  if (!shape) return;
  const frame = viewport.getBoundingClientRect();
  viewport.scrollBy(
    shape.x + shape.width / 2 - frame.x - frame.width / 2,
    shape.y + shape.height / 2 - frame.y - frame.height / 2,
  );
}

/** @type {(number: number | undefined) => void} */
function select(number) {
  if (!rows[number]) return;
  selected = number;
  for (const old of all(".selected")) old.classList.remove("selected");
  const parts = ["operation", "from", "to"].map((key) => `[data-${key}="${number}"]`);
  for (const part of all(parts.join())) part.classList.add("selected");
  for (const end of ["x1", "x2"]) byId("cursor").setAttribute(end, number + 0.5);
  showDetails(number);
  centreSelection();
}

/**
 * Selects the next of `list`, or with `backwards` the one before. It goes round at the ends.
 * @type {(list: number[], backwards?: boolean) => void}
 */
function step(list, backwards = false) {
  if (backwards) select(list.findLast((number) => number < selected) ?? list.at(-1));
  else select(list.find((number) => number > selected) ?? list[0]);
}

/** @type {(backwards: boolean) => void} */
function findNext(backwards) {
  const query = find.value.trim().toLowerCase();
  const matches = numbers.filter((number) => {
    const { type, name } = caption(number);
    return query && (query === `${number}` || `${type} ${name}`.toLowerCase().includes(query));
  });
  // A number means that operation first, though names have digits too.
  if (selected < 0 && matches.includes(Number(query))) select(Number(query));
  else step(matches, backwards);
  const place = matches.length ? `${matches.indexOf(selected) + 1} of ${matches.length}` : "none";
  byId("matches").value = query && place;
}

/** @type {(wanted: number) => void} */
function setZoom(wanted) {
  const [before, middle] = [zoom, viewport.scrollTop + viewport.clientHeight / 2];
  zoom = Math.min(Math.max(wanted, 0.1), 2);
  drawing.setAttribute("width", zoom * drawing.viewBox.baseVal.width);
  if (viewport.scrollTop) viewport.scrollTop = (middle * zoom) / before - viewport.clientHeight / 2;
  centreSelection();
}

document.addEventListener("click", (event) => {
  const chosen = event.target.closest("[data-operation]");
  if (!chosen) return;
  event.preventDefault();
  select(Number(chosen.dataset.operation));
  viewport.focus({ preventScroll: true });
  viewport.parentElement.scrollIntoView({ block: "nearest" });
});
viewport.addEventListener("keydown", (event) => {
  if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
  event.preventDefault();
  step(drawn, event.key === "ArrowUp");
});
find.addEventListener("input", () => {
  selected = -1;
  findNext(false);
});
find.addEventListener("keydown", (event) => {
  if (event.key === "Enter") findNext(event.shiftKey);
});
byId("overview").addEventListener("click", (event) => {
  const strip = event.currentTarget.getBoundingClientRect();
  const wanted = Math.floor(((event.clientX - strip.x) / strip.width) * rows.length);
  select(drawn.find((number) => number >= wanted));
});
byId("next-on-cpu").addEventListener("click", () => step(onCpu));
byId("zoom-in").addEventListener("click", () => setZoom(zoom * 1.4));
byId("zoom-out").addEventListener("click", () => setZoom(zoom / 1.4));

// A wide graph is shrunk to fit, if it can still be read then.
const fitting = viewport.clientWidth / drawing.viewBox.baseVal.width;
if (fitting < 1 && fitting > 0.75) setZoom(fitting - 0.01);
select(Number(document.querySelector("#drawing .fault")?.dataset.operation));
