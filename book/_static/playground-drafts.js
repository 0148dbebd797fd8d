// The reader's texts in this browser's storage. A draft is `{id, texts, savedAt}`, and only the reader removes one.

const PREFIX = "tilemodel.playground.draft.";
const ON_SHOW = "tilemodel.playground.shown"; // in this tab, draft or not

function read(storage, key) {
  try {
    const kept = JSON.parse(window[storage].getItem(key));
    return typeof kept.texts.source === "string" ? kept : null;
  } catch {
    return null; // there is none, or the browser refuses; saving will say so
  }
}

/** The newest first. */
export function listDrafts() {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
    return keys.flatMap((key) => read("localStorage", key) ?? []).sort((one, other) => other.savedAt - one.savedAt);
  } catch {
    return [];
  }
}

/** What this tab last showed, or else the newest draft. */
export const lastShown = () => read("sessionStorage", ON_SHOW) ?? listDrafts()[0];

export const keepShown = (shown) => sessionStorage.setItem(ON_SHOW, JSON.stringify(shown));

/** Gives the draft that now holds `texts`. It is a new one if another tab has changed `old` meanwhile. */
export function saveDraft(old, texts) {
  const isUnchanged = old.id && read("localStorage", PREFIX + old.id)?.savedAt === old.savedAt;
  const draft = { id: isUnchanged ? old.id : crypto.getRandomValues(new Uint32Array(2)).join("-"), texts, savedAt: Date.now() };
  localStorage.setItem(PREFIX + draft.id, JSON.stringify(draft));
  return draft;
}

export const discardDraft = ({ id }) => localStorage.removeItem(PREFIX + id);

/** That of the first kernel. */
export const nameOf = (source) => (source.match(/\.jit\b[^]*?\bdef (\w+)/) ?? source.match(/\bdef (\w+)/))?.[1] ?? "text";

export function describeDraft({ texts: { source }, savedAt }) {
  return `${nameOf(source)}, ${new Date(savedAt).toLocaleString("en-GB", { month: "short", day: "numeric", hour: "numeric", minute: "numeric" })}`;
}
