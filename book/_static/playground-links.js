// The playground's links. They are read here and not in Python, so that a link's text shows while Python loads.
// Format 2 is the knobs' texts as JSON, in zlib's format, which ends with a checksum, in base64url.

const MAX_UNPACKED_BYTES = 2 ** 20;
const DAMAGED = "it was cut short or changed on its way; ask for it again";

export const isLink = (fragment) => /^#(format|playground\.\w+)=/.test(fragment);

export async function writeLink(texts) {
  const json = new Blob([JSON.stringify(texts)]);
  if (json.size > MAX_UNPACKED_BYTES) throw new Error("it would hold more than the limit of 1 MiB");
  const packed = await new Response(json.stream().pipeThrough(new CompressionStream("deflate"))).arrayBuffer();
  const base64 = btoa(Array.from(new Uint8Array(packed), (byte) => String.fromCharCode(byte)).join(""));
  return `#format=2&playground=${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

async function unpack(base64url) {
  const bytes = Uint8Array.from(atob(base64url.replaceAll("-", "+").replaceAll("_", "/")), (each) => each.charCodeAt(0));
  const reader = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")).getReader();
  const chunks = [];
  for (let size = 0, chunk; (chunk = (await reader.read()).value); chunks.push(chunk)) {
    if ((size += chunk.length) > MAX_UNPACKED_BYTES) throw new RangeError("it holds more than the limit of 1 MiB");
  }
  return JSON.parse(await new Blob(chunks).text());
}

/** Gives `{texts, doubt}`, or throws an error that says what is wrong with the link. */
export async function readLink(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  if (fields.get("format") === "2") {
    const texts = await unpack(fields.get("playground")).catch((error) => {
      throw error instanceof RangeError ? error : new Error(DAMAGED);
    });
    if (texts?.constructor !== Object || Object.values(texts).some((text) => typeof text !== "string")) throw new Error(DAMAGED);
    return { texts };
  }
  if (fields.get("format") !== "1") throw new Error("this book reads links of formats 1 and 2 only");
  const knobs = [...fields].filter(([key]) => key.startsWith("playground.")).map(([key, text]) => [key.split(".")[1], text]);
  if (!knobs.length) throw new Error(DAMAGED);
  // Format 1 has no checksum, but the book always wrote the source first and the release last.
  const isDoubtful = fields.has("playground.source") && !fields.has("playground.tilelang_version");
  return { texts: Object.fromEntries(knobs), doubt: isDoubtful ? "The link may have been cut short." : "" };
}
