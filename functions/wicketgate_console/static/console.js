// Encrypts a typed value before it leaves the browser. Nothing else on the page needs a script.

const DOUBLE_TAP_MS = 1000;
const form = document.querySelector("form");
const field = document.getElementById("value");

if (field) takeValue();

function takeValue() {
  const approve = document.getElementById("approve");
  const problem = document.getElementById("problem");
  const show = document.getElementById("show");
  let warnedAt = Infinity;

  function objection(bytes) {
    const largest = Number(field.dataset.largest);
    if (!field.value.trim()) return "Enter the value first.";
    if (bytes.length > largest) return `The value has ${bytes.length} bytes, and the limit is ${largest}.`;
    if (!form.querySelector("[name=host]") || form.querySelector("[name=host]:checked")) return "";
    // The second half of a double tap is no answer to a warning that nobody has had time to read.
    if (performance.now() - warnedAt > DOUBLE_TAP_MS) return "";
    warnedAt = Math.min(warnedAt, performance.now());
    return "No host is ticked, so it could be sent nowhere. Tick one, or press again.";
  }

  form.addEventListener("input", () => (problem.textContent = ""));
  show.addEventListener("change", () => field.classList.toggle("shown", show.checked));
  form.addEventListener("submit", async (event) => {
    if (event.submitter !== approve) return;
    event.preventDefault();
    // A line break after a single line came with the paste, and would make the value unfit for a header.
    const bytes = new TextEncoder().encode(field.value.replace(/^([^\n]*)\n+$/, "$1"));
    problem.textContent = objection(bytes);
    // Focusing the field would scroll the page, and bring another button under the finger.
    if (problem.textContent) return;

    approve.disabled = true;
    try {
      for (const [name, value] of Object.entries({ decision: "approve", ...(await seal(bytes)) })) {
        form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
      }
      field.value = "";
      form.submit();
    } catch {
      problem.textContent = "This browser could not encrypt the value, so nothing was sent.";
      approve.disabled = false;
    }
  });
  approve.disabled = false;
}

async function seal(bytes) {
  const { subtle } = crypto;
  const spki = Uint8Array.from(atob(field.dataset.key), (character) => character.charCodeAt(0));
  const entryKey = await subtle.importKey("spki", spki, { name: "RSA-OAEP", hash: "SHA-256" }, false, ["wrapKey"]);
  const key = await subtle.generateKey({ name: "AES-GCM", length: 256 }, true, ["encrypt"]);
  const iv = crypto.getRandomValues(new Uint8Array(12));
  const additionalData = new TextEncoder().encode(field.dataset.token);
  return {
    wrapped_key: base64(await subtle.wrapKey("raw", key, entryKey, "RSA-OAEP")),
    iv: base64(iv),
    ciphertext: base64(await subtle.encrypt({ name: "AES-GCM", iv, additionalData }, key, bytes)),
  };
}

function base64(buffer) {
  return btoa(Array.from(new Uint8Array(buffer), (byte) => String.fromCharCode(byte)).join(""));
}
