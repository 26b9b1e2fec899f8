// Shows one view at a time, opens packed ones, and copies. Without it the views are one long page.
document.documentElement.classList.add("js");

async function unpack(pack, id) {
  const bytes = Uint8Array.from(atob(pack.dataset.pack), (each) => each.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const views = Object.values(await new Response(stream).json());
  if (!pack.contains(document.getElementById(id))) return; // another click has opened it
  const html = views.find((each) => each.includes(` id="${id}"`));
  for (const [, name] of html.matchAll(/ id="([\w-]+)"/g)) document.getElementById(name).remove();
  document.querySelector("main").insertAdjacentHTML("beforeend", html);
}

async function show(event) {
  const hash = location.hash;
  const [address, query] = hash.slice(1).split("?");
  const id = address || "overview";
  const name = id.split("--")[0];
  const pack = document.getElementById(name)?.closest("[data-pack]");
  if (pack) await unpack(pack, name);
  if (hash !== location.hash) return;
  let target = [id, name, "absent"].map((each) => document.getElementById(each)).find(Boolean);
  const view = target.closest(".view") ?? document.getElementById("absent");
  if (target.tagName === "I") target = view; // it only keeps a link alive
  const title = view.querySelector("h1");
  document.querySelector(".shown")?.classList.remove("shown", "here");
  document.querySelector(".here")?.classList.remove("here");
  view.classList.add("shown");
  target.classList.add("here");
  for (const form of view.querySelectorAll("form")) {
    fill(form, new URLSearchParams(query));
    filter(form);
  }
  const current = view.dataset.under ?? view.id; // a port's coverage is under Coverage
  for (const link of document.querySelectorAll("nav a:not(.brand)"))
    link.ariaCurrent = link.hash === `#${current}` ? "page" : null;
  markWidePictures();
  document.title = `${title.textContent} · libtmux conformance`;
  if (!hash && event.type !== "hashchange") return;
  const left = history.state; // Back returns to the link that was followed
  let start = left && linksBeside(view)[left.link];
  if (!start) {
    start = target === view ? title : target;
    start.tabIndex = -1;
  }
  start.focus({ preventScroll: true });
  if (left) scrollTo(0, left.top);
  else if (target === view) scrollTo(0, 0);
  else target.scrollIntoView();
}

function markWidePictures() {
  for (const each of document.querySelectorAll(".shown .scroll"))
    each.classList.toggle("wide", each.scrollWidth > each.clientWidth);
}

function linksBeside(view) {
  return [...document.querySelectorAll("nav a"), ...view.querySelectorAll("a")];
}

async function copy(button) {
  const text = button.closest("div").querySelector("pre");
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    text.closest("details")?.setAttribute("open", "");
    getSelection().selectAllChildren(text); // a page served over plain HTTP has no clipboard
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
}

// A fault is shown if it has every chosen value. Its tools are a list, with spaces between them.
function filterFaults(form) {
  const chosen = [...new FormData(form)].filter(([, value]) => value);
  const rows = [...form.closest(".view").querySelectorAll(".worklist li[data-harm]")];
  for (const row of rows)
    row.hidden = !chosen.every(([name, value]) => row.dataset[name].split(" ").includes(value));
  for (const list of form.closest(".view").querySelectorAll(".worklist"))
    list.hidden = !list.querySelector("li:not([hidden])");
  const shown = rows.filter((row) => !row.hidden).length;
  form.querySelector("output").value = chosen.length ? `${shown} of ${rows.length} faults` : "";
}

function search(form) {
  const words = form.elements.q.value.toLowerCase().split(" ").filter(Boolean);
  const rows = [...form.closest(".view").querySelectorAll(".hits li")];
  for (const row of rows)
    row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word));
  form.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} found`;
}

// The matrix's filters need no script.
function filter(form) {
  if (form.matches(".fault-filters")) filterFaults(form);
  if (form.matches("[role=search]")) search(form);
}

function fill(form, values) {
  for (const field of form.querySelectorAll("[name]")) {
    if (field.type === "checkbox") field.checked = values.has(field.name);
    else field.value = values.get(field.name) ?? "";
  }
}

// What is chosen goes into the address, so that a link or a reload keeps it.
addEventListener("input", ({ target }) => {
  filter(target.form);
  const query = String(new URLSearchParams([...new FormData(target.form)].filter(([, value]) => value)));
  history.replaceState(history.state, "", `#${target.closest(".view").id}${query && "?"}${query}`);
});
addEventListener("submit", (event) => event.preventDefault());
addEventListener("DOMContentLoaded", show);
addEventListener("hashchange", show);
addEventListener("resize", markWidePictures);
document.addEventListener("load", markWidePictures, true); // a diagram has no width until then
addEventListener("click", ({ target }) => {
  if (target.matches("button")) copy(target);
  const link = target.closest("a[href^='#']");
  if (!link) return;
  const place = { top: scrollY, link: linksBeside(document.querySelector(".shown")).indexOf(link) };
  history.replaceState(link.hash === location.hash ? null : place, "");
});
