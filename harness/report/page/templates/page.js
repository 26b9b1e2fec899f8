// Shows one view at a time, opens packed ones, and copies. Without it the views are one long page.
document.documentElement.classList.add("js");

async function unpack(pack, name) {
  const bytes = Uint8Array.from(atob(pack.dataset.pack), (each) => each.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const views = await new Response(stream).json();
  const anchors = [...pack.children].filter((each) => each.id.split("--")[0] === name);
  if (anchors.length) document.querySelector("main").insertAdjacentHTML("beforeend", views[name]);
  anchors.forEach((each) => each.remove());
}

async function show(event) {
  const hash = location.hash;
  const id = hash.slice(1) || "overview";
  const name = id.split("--")[0];
  const pack = document.getElementById(name)?.closest("[data-pack]");
  if (pack) await unpack(pack, name);
  if (hash !== location.hash) return;
  const target = [id, name, "absent"].map((each) => document.getElementById(each)).find(Boolean);
  const view = target.closest(".view") ?? document.getElementById("absent");
  const title = view.querySelector("h1");
  document.querySelector(".shown")?.classList.remove("shown", "here");
  document.querySelector(".here")?.classList.remove("here");
  view.classList.add("shown");
  target.classList.add("here");
  document.title = `${title.textContent} · libtmux conformance`;
  if (!hash && event.type !== "hashchange") return;
  const start = target === view ? title : target;
  start.tabIndex = -1;
  start.focus({ preventScroll: true });
  if (history.state) scrollTo(0, history.state.top); // Back returns to where the link was
  else if (target === view) scrollTo(0, 0);
  else target.scrollIntoView();
}

async function copy(button) {
  const text = button.nextElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(text); // a page served over plain HTTP has no clipboard
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

addEventListener("DOMContentLoaded", show);
addEventListener("hashchange", show);
addEventListener("click", ({ target }) => {
  if (target.matches(".copyable button")) copy(target);
  const link = target.closest("a[href^='#']");
  if (link?.hash === location.hash) history.replaceState(null, "");
  else if (link) history.replaceState({ top: scrollY }, "");
});
