// Offers glosses for the word being typed. Nothing is put in unless the user picks it.

import { labelled } from "./vocabulary.js";

const MOST = 8;

export class Completion {
  #offers = [];
  #chosen = -1;

  constructor(input, list, vocabulary) {
    Object.assign(this, { input, list, vocabulary });
    input.addEventListener("input", () => this.#search());
    input.addEventListener("blur", () => this.close());
    input.addEventListener("keydown", (event) => this.#key(event));
  }

  close() {
    this.#show([]);
  }

  #word() {
    return this.input.value.slice(0, this.input.selectionStart).match(/[^\s,.:[\]]*$/)[0];
  }

  #search() {
    this.#show(this.#word() ? this.vocabulary.search(this.#word()).slice(0, MOST) : []);
  }

  #show(offers, chosen = -1) {
    this.#offers = offers;
    this.#chosen = chosen;
    this.list.replaceChildren(...offers.map((offer, index) => this.#option(offer, index)));
    this.list.hidden = !offers.length;
    this.input.ariaExpanded = String(offers.length > 0);
    this.input.setAttribute("aria-activedescendant", chosen < 0 ? "" : `completion-${chosen}`);
  }

  #option(offer, index) {
    const option = Object.assign(labelled("li", offer), {
      id: `completion-${index}`,
      role: "option",
      ariaSelected: String(index === this.#chosen),
    });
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
