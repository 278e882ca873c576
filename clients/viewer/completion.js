// Offers glosses for the word being typed. Nothing is put in unless the user picks it.

const MOST = 8;
const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replace(/[ _]/g, "-").toUpperCase();

export class Completion {
  #names = [];
  #offers = [];
  #chosen = -1;

  constructor(input, list) {
    this.input = input;
    this.list = list;
    input.addEventListener("input", () => this.#search());
    input.addEventListener("blur", () => this.close());
    input.addEventListener("keydown", (event) => this.#key(event));
  }

  /** `entries` are a lexicon's. Keywords find a sign, but it is the gloss that is offered. */
  load(entries, pointingWords) {
    const named = ({ gloss, aliases, keywords }) =>
      [gloss, ...aliases, ...keywords].map((name) => ({ gloss, name, folded: fold(name) }));
    this.#names = [
      ...entries.filter((entry) => !entry.sensitive).flatMap(named),
      ...pointingWords.flatMap((word) => named({ gloss: word.toUpperCase(), aliases: [], keywords: [] })),
    ].sort((a, b) => a.folded.length - b.folded.length);
  }

  close() {
    this.#show([]);
  }

  #word() {
    return this.input.value.slice(0, this.input.selectionStart).match(/[^\s,.:[\]]*$/)[0];
  }

  #search() {
    const word = fold(this.#word());
    const starts = (prefix) => this.#names.filter(({ folded }) => prefix(folded));
    const found = [...starts((name) => name.startsWith(word)), ...starts((name) => name.includes(`-${word}`))];
    const distinct = Map.groupBy(found, ({ gloss }) => gloss);
    this.#show(word ? [...distinct.values()].slice(0, MOST).map(([first]) => first) : []);
  }

  #show(offers, chosen = -1) {
    this.#offers = offers;
    this.#chosen = chosen;
    this.list.replaceChildren(...offers.map((offer, index) => this.#option(offer, index)));
    this.list.hidden = !offers.length;
    this.input.ariaExpanded = String(offers.length > 0);
    this.input.setAttribute("aria-activedescendant", chosen < 0 ? "" : `completion-${chosen}`);
  }

  #option({ gloss, name }, index) {
    const option = Object.assign(document.createElement("li"), {
      id: `completion-${index}`,
      role: "option",
      ariaSelected: String(index === this.#chosen),
      textContent: gloss,
    });
    if (name !== gloss) option.append(Object.assign(document.createElement("small"), { textContent: name }));
    option.addEventListener("mousedown", (event) => {
      event.preventDefault();
      this.#pick(index);
    });
    return option;
  }

  #key(event) {
    const count = this.#offers.length;
    if (!count) return;
    if (event.key === "ArrowDown") this.#show(this.#offers, (this.#chosen + 1) % count);
    else if (event.key === "ArrowUp") this.#show(this.#offers, (Math.max(this.#chosen, 0) + count - 1) % count);
    else if (event.key === "Escape") this.close();
    else if (event.key === "Tab" && !event.shiftKey) this.#pick(Math.max(this.#chosen, 0));
    else if (event.key === "Enter" && this.#chosen >= 0) this.#pick(this.#chosen);
    else return;
    event.preventDefault();
  }

  #pick(index) {
    const end = this.input.selectionStart;
    this.input.setRangeText(`${this.#offers[index].gloss} `, end - this.#word().length, end, "end");
    this.close();
  }
}
