// Asks each question in turn. Answers stay in this browser until the reader saves them.

const element = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};
const video = (src, ariaLabel) => make("video", { src, ariaLabel, autoplay: true, loop: true, muted: true, playsInline: true });
const answers = JSON.parse(localStorage.getItem(study.id)) ?? { id: study.id, signs: [], pairs: [] };

function ask(question, videos, choices, list) {
  element("question").textContent = question;
  element("videos").replaceChildren(...videos.map((name, index) => video(name, `Video ${index + 1}`)));
  const button = ([label, value]) => make("button", { onclick: () => (list.push(value), next()) }, label);
  element("choices").replaceChildren(...choices.map(button));
}

function next() {
  const { signs, pairs } = answers;
  localStorage.setItem(study.id, JSON.stringify(answers));
  element("progress").textContent = `${signs.length + pairs.length} of ${study.signs.length + study.pairs.length} answered`;
  element("reference").hidden = signs.length === study.signs.length;
  if (signs.length < study.signs.length) {
    ask("Which sign is this?", [study.signs[signs.length]], Object.keys(study.examples).map((sign) => [sign, sign]), signs);
  } else if (pairs.length < study.pairs.length) {
    ask("Which looks more real?", study.pairs[pairs.length], [["Left", 0], ["Right", 1]], pairs);
  } else {
    ask("Thank you. Please save your answers.", [], []);
  }
}

element("examples").append(
  ...Object.entries(study.examples).map(([sign, name]) => make("figure", {}, video(name, sign), make("figcaption", {}, sign))),
);
element("back").onclick = () => ((answers.pairs.length ? answers.pairs : answers.signs).pop(), next());
element("save").onclick = () =>
  make("a", { href: URL.createObjectURL(new Blob([JSON.stringify(answers)])), download: "answers.json" }).click();
next();
