// Finds a lexicon's signs by gloss, synonym or keyword, and lists them.

const MOST_LISTED = 200;
const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replace(/[ _]/g, "-").toUpperCase();

export class Vocabulary {
  #names = [];

  constructor(input, list, count, onPick) {
    Object.assign(this, { input, list, count, onPick });
    input.addEventListener("input", () => this.#list());
  }

  load({ entries, pointing }) {
    const named = ({ gloss, aliases = [], keywords = [] }) =>
      [gloss, ...aliases, ...keywords].map((name) => ({ gloss, name, folded: fold(name) }));
    const pointers = Object.keys(pointing).map((word) => ({ gloss: word.toUpperCase() }));
    this.#names = [...entries.filter((entry) => !entry.sensitive), ...pointers].flatMap(named);
    this.#list();
  }

  /** The closest first. A keyword finds a sign, but it is the gloss that is offered. */
  search(text) {
    const word = fold(text.trim());
    const where = (test) => this.#names.filter(test).sort((a, b) => a.folded.length - b.folded.length);
    const found = word
      ? [...where(({ folded }) => folded.startsWith(word)), ...where(({ folded }) => folded.includes(`-${word}`))]
      : this.#names.toSorted((a, b) => a.gloss.localeCompare(b.gloss));
    return [...Map.groupBy(found, ({ gloss }) => gloss).values()].map(([first]) => first);
  }

  #list() {
    const found = this.search(this.input.value);
    const more = found.length > MOST_LISTED ? `; the first ${MOST_LISTED} are shown` : "";
    this.count.textContent = `${found.length} ${found.length === 1 ? "sign" : "signs"}${more}`;
    this.list.replaceChildren(
      ...found.slice(0, MOST_LISTED).map((sign) => {
        const item = document.createElement("li");
        item.append(labelled("button", sign));
        item.firstChild.addEventListener("click", () => this.onPick(sign.gloss));
        return item;
      }),
    );
  }
}

export function labelled(tag, { gloss, name }) {
  const element = Object.assign(document.createElement(tag), { textContent: gloss });
  if (name !== gloss) element.append(" ", Object.assign(document.createElement("small"), { textContent: name }));
  return element;
}
