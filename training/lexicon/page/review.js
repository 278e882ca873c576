const { saved, file } = JSON.parse(document.getElementById("build").textContent);
const [find, slow, save, status] = ["find", "slow", "save", "status"].map((id) => document.getElementById(id));
const cards = [...document.querySelectorAll(".sign")];
const PAUSE_MS = 600;

// Work that is not saved yet survives a reload, but not a build that read other corrections.
const draftKey = `glosscast ${location.pathname} ${JSON.stringify(saved)}`;
const corrections = new Map(Object.entries(JSON.parse(localStorage.getItem(draftKey)) ?? saved));
const asJson = () => JSON.stringify(Object.fromEntries(corrections), null, 1);

function record(card, correction) {
  const { name, content } = card.dataset;
  const kept = Object.entries(correction).filter(([key, value]) => value && key !== "content");
  if (kept.length) corrections.set(name, { ...Object.fromEntries(kept), content });
  else corrections.delete(name);
  card.classList.toggle("corrected", kept.length > 0);
  localStorage.setItem(draftKey, asJson());
  status.value = `Corrected: ${corrections.size}. Not saved yet.`;
}

function change(card, field) {
  const { start, end, leading, reject } = card.elements;
  const stroke = [start.valueAsNumber, end.valueAsNumber];
  const valid = stroke[0] >= 0 && stroke[0] < stroke[1];
  end.setCustomValidity(valid || reject.checked ? "" : "The end must come after the start.");
  const changes = { leading: { leading: leading.value }, reject: { reject: reject.checked } };
  const trim = valid ? { stroke } : {};
  record(card, { ...corrections.get(card.dataset.name), ...(changes[field] ?? trim) });
}

function setUp(card) {
  const { start, end, leading, reject } = card.elements;
  const correction = corrections.get(card.dataset.name);
  if (correction?.stroke) [start.value, end.value] = correction.stroke;
  if (correction?.leading) leading.value = correction.leading;
  reject.checked = Boolean(correction?.reject);
  card.classList.toggle("corrected", Boolean(correction));
  card.addEventListener("change", (event) => change(card, event.target.name));
  card.addEventListener("submit", (event) => event.preventDefault());
  card.addEventListener("reset", () => {
    end.setCustomValidity("");
    record(card, {});
  });
  card.addEventListener("click", ({ target: { dataset: { edge } } }) => {
    const source = card.querySelector(".source video");
    if (!edge || !source) return;
    card.elements[edge].value = (source.currentTime + Number(card.dataset.offset)).toFixed(2);
    change(card, edge);
  });
}

// Plays the trimmed source and the result together, over and over, until the reviewer takes over.
function keepInStep(card) {
  const [source, result] = [".source video", ".result video"].map((kind) => card.querySelector(kind));
  const [start, end] = ["start", "end"].map((edge) => card.elements[edge].value - card.dataset.offset);
  for (const video of card.querySelectorAll("video")) video.playbackRate = slow.checked ? 0.5 : 1;
  if (!source || source === document.activeElement) {
    if (result?.ended || result?.paused) result.play().catch(() => {});
  } else if (!source.paused && source.currentTime >= end) {
    source.pause();
  } else if (source.paused && source.readyState && performance.now() > (card.resumeAt ??= performance.now() + PAUSE_MS)) {
    delete card.resumeAt;
    if (card.matches(":focus-within:has([data-edge]:focus)")) return;
    source.currentTime = start;
    if (result) result.currentTime = 0;
    for (const video of card.querySelectorAll("video")) video.play().catch(() => {});
  }
}

// A browser can hold only so many videos, so those out of view are unloaded.
const inView = new Set();
const watcher = new IntersectionObserver((sightings) => {
  for (const { target: card, isIntersecting } of sightings) {
    inView[isIntersecting ? "add" : "delete"](card);
    for (const video of card.querySelectorAll("video")) {
      if (isIntersecting) video.src = video.dataset.src;
      else if (video.src) {
        video.removeAttribute("src");
        video.load();
      }
    }
  }
});
for (const card of cards) {
  setUp(card);
  watcher.observe(card);
}
setInterval(() => inView.forEach(keepInStep), 30);

find.addEventListener("input", () => {
  const wanted = find.value.trim().toLowerCase();
  for (const card of cards) {
    card.hidden = !`${card.dataset.gloss} ${card.dataset.name}`.toLowerCase().includes(wanted);
  }
});
save.addEventListener("click", () => {
  if (!cards.every((card) => card.reportValidity())) return;
  const href = URL.createObjectURL(new Blob([asJson()], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: file }).click();
  status.value = `Corrected: ${corrections.size}. Put ${file} with the clips, and build again.`;
});
