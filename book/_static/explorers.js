// Brings a page's explorers to life. The page arrives with disabled controls and the default picture; this module
// moves text between those controls and Python (tilemodel/explorers/kit/browser.py), and knows no model.

const LINK_DELAY_MS = 100; // browsers limit how often a page may rewrite its address
const START_LIMIT_MS = 120_000;
const REST_MS = 300; // longer than the gaps in a drag, or between keys
const MOST_KEPT = 256; // pictures
const STILL = "This is the default picture.";

// A slider's position is an index into its [text, caption] pairs.
const sliderOptions = (slider) => JSON.parse(slider.dataset.options);

function readControl(control) {
  if (control.type === "range") return sliderOptions(control)[control.value][0];
  if (control.type === "checkbox") return control.checked ? "True" : "False";
  return control.value;
}

/** Every text that a control can have. A box that takes any text has none. */
function choices(control) {
  if (control.type === "range") return sliderOptions(control).map(([text]) => text);
  if (control.type === "checkbox") return ["True", "False"];
  return [...(control.options ?? [])].map((option) => option.value);
}

function writeControl(control, text) {
  if (control.type === "range") control.value = sliderOptions(control).findIndex(([option]) => option === text);
  else if (control.type === "checkbox") control.checked = text === "True";
  else control.value = text;
  showCaption(control);
}

function showCaption(control) {
  if (control.type !== "range") return;
  const caption = sliderOptions(control)[control.value][1];
  control.setAttribute("aria-valuetext", caption);
  control.closest(".tm-knob").querySelector(".tm-caption").textContent = caption;
}

// Each entry of the browser's history holds the settings that were on show there, as a link's fragment. So they
// outlast an address that names a section instead, and Back and Forward bring them back.
class Settings {
  fragment = "";
  #timer;

  /** Takes the settings of the entry that the reader has come to. Gives true if it is new, and its address has some. */
  arrive() {
    clearTimeout(this.#timer);
    const kept = history.state?.settings;
    const isLink = location.hash.includes("=");
    this.fragment = isLink ? location.hash : (kept ?? this.fragment);
    history.replaceState({ settings: this.fragment }, "");
    return isLink && kept === undefined;
  }

  remember(fragment) {
    this.fragment = fragment;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => history.replaceState({ settings: fragment }, "", fragment), LINK_DELAY_MS);
  }

  mention(explorer) {
    return this.#entries.some(([key]) => key.startsWith(`${explorer.name}.`));
  }

  besides(explorer) {
    return this.#entries.filter(([key]) => key.includes(".") && !key.startsWith(`${explorer.name}.`));
  }

  get #entries() {
    return [...new URLSearchParams(this.fragment.slice(1))];
  }
}

class Explorer {
  #moves = 0;
  #drawing = null;
  #wasMoved = false;
  #answers = new Map();

  constructor(root, python, settings) {
    Object.assign(this, { root, python, settings, name: root.dataset.explorer });
    this.controls = [...root.querySelectorAll(".tm-knob [name]")];
    this.defaults = this.texts;
    this.output = root.querySelector(".tm-output");
    this.status = root.querySelector(".tm-status");
    this.link = Object.assign(document.createElement("a"), { textContent: "Link to these settings" });
    this.spoken = Object.assign(document.createElement("span"), { className: "visually-hidden" });
  }

  get texts() {
    return Object.fromEntries(this.controls.map((control) => [control.name, readControl(control)]));
  }

  set texts(texts) {
    for (const control of this.controls) writeControl(control, texts[control.name]);
  }

  report(state, ...message) {
    this.root.dataset.state = state;
    this.status.replaceChildren(...message);
  }

  async start() {
    this.report("loading", "Loading Python in the background; the knobs will come alive in a moment.");
    this.output.setAttribute("aria-busy", this.settings.mention(this)); // the default picture is not what was asked for
    const giveUp = (state, cause) => {
      this.output.setAttribute("aria-busy", "false");
      this.report(state, `${cause} ${STILL}`);
    };
    const slow = setTimeout(() => giveUp("loading", "Python is taking too long to load."), START_LIMIT_MS);
    try {
      // The first picture is drawn even without a link: it is the slowest, and the first move should not be.
      await this.followSettings();
    } catch (error) {
      return giveUp("failed", `Python could not be loaded (${error.message}).`);
    } finally {
      clearTimeout(slow);
    }
    this.root.addEventListener("input", ({ target }) => {
      showCaption(target);
      this.redraw({ moved: true });
    });
    this.root.addEventListener("click", ({ target }) => {
      if (!target.dataset.preset) return;
      this.texts = { ...this.texts, ...JSON.parse(target.dataset.preset) };
      this.redraw({ moved: true });
    });
    this.root.querySelector("fieldset").disabled = false;
  }

  async followSettings() {
    const { texts, notice } = await this.python.ask({ action: "follow", name: this.name, fragment: this.settings.fragment });
    this.texts = texts ?? this.defaults;
    await this.redraw();
    if (notice) this.report("live", notice);
  }

  // One request is in flight at a time, and an answer is shown only if no knob has moved since it was asked for.
  // Until then the old picture is marked busy, which fades it out.
  redraw({ moved = false } = {}) {
    this.#moves += 1;
    this.#wasMoved = moved;
    delete this.root.dataset.ahead;
    this.output.setAttribute("aria-busy", "true");
    return (this.#drawing ??= this.#drawLatest());
  }

  async #drawLatest() {
    let asked, answer;
    do {
      asked = this.#moves;
      answer = await this.#draw(this.texts);
    } while (asked !== this.#moves);
    this.#drawing = null;
    this.show(answer);
    setTimeout(() => this.#drawAhead(asked), REST_MS);
  }

  async #draw(texts) {
    const key = JSON.stringify([texts, this.settings.besides(this)]);
    if (this.#answers.size > MOST_KEPT) this.#answers.clear();
    if (!this.#answers.has(key)) {
      const request = { action: "draw", name: this.name, texts, fragment: this.settings.fragment };
      this.#answers.set(key, this.python.ask(request));
    }
    return this.#answers.get(key).catch((error) => {
      this.#answers.delete(key);
      return { error };
    });
  }

  // While the reader rests, Python draws whatever is one button or one knob away.
  async #drawAhead(move) {
    const buttons = [...this.root.querySelectorAll("[data-preset]")].map((button) => JSON.parse(button.dataset.preset));
    const knobs = this.controls.flatMap((control) => choices(control).map((text) => ({ [control.name]: text })));
    for (const change of [...buttons, ...knobs]) {
      if (move !== this.#moves || (await this.#draw({ ...this.texts, ...change })).error) return;
    }
    this.root.dataset.ahead = "";
  }

  show({ html, fragment, error }) {
    this.output.setAttribute("aria-busy", "false");
    if (error) {
      this.output.replaceChildren();
      return this.report("live", `The model failed on these values (${error.message}). This is a bug in the book.`);
    }
    this.output.innerHTML = html; // built by tilemodel.core.markup, which escapes all text
    this.link.href = `#${fragment}`;
    // The status line is a live region, so a screen reader says the new verdict after each move.
    this.spoken.textContent = this.output.querySelector(".tm-verdict strong")?.textContent ?? "";
    if (!this.link.isConnected) this.report("live", this.link, this.spoken);
    if (this.#wasMoved) this.settings.remember(`#${fragment}`);
  }
}

export function start(python) {
  const settings = new Settings();
  const explorers = [...document.querySelectorAll(".tm-explorer")].map((root) => new Explorer(root, python, settings));

  // Only a link that has just been followed moves the page, and it does so at once, not when Python is ready.
  function arrive() {
    if (settings.arrive()) explorers.find((each) => settings.mention(each))?.root.scrollIntoView({ behavior: "instant" });
  }

  arrive();
  for (const explorer of explorers) explorer.start();
  window.addEventListener("popstate", () => {
    const before = settings.fragment;
    arrive();
    if (settings.fragment === before) return;
    for (const explorer of explorers) if (explorer.root.dataset.state !== "failed") explorer.followSettings();
  });
}
