// Brings a page's explorers to life. The page arrives with disabled controls and the default picture; this module
// moves text between those controls and Python (tilemodel/explorers/kit/browser.py), and knows no model.

const LINK_DELAY_MS = 100; // browsers limit how often a page may rewrite its address
const START_LIMIT_MS = 120_000;
const STILL = "This is the default picture.";

// A slider's position is an index into its [text, caption] pairs.
const sliderOptions = (slider) => JSON.parse(slider.dataset.options);

function readControl(control) {
  if (control.type === "range") return sliderOptions(control)[control.value][0];
  if (control.type === "checkbox") return control.checked ? "True" : "False";
  return control.value;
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
    return [...new URLSearchParams(this.fragment.slice(1)).keys()].some((key) => key.startsWith(`${explorer.name}.`));
  }
}

class Explorer {
  #moves = 0;
  #drawing = null;
  #wasMoved = false;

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
      // The first picture is drawn even without a link: it pays for the imports, so that the first move does not.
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
    this.output.setAttribute("aria-busy", "true");
    return (this.#drawing ??= this.#drawLatest());
  }

  async #drawLatest() {
    let asked, answer;
    do {
      asked = this.#moves;
      answer = await this.python
        .ask({ action: "draw", name: this.name, texts: this.texts, fragment: this.settings.fragment })
        .catch((error) => ({ error }));
    } while (asked !== this.#moves);
    this.#drawing = null;
    this.show(answer);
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
