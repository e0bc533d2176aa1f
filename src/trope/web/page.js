// What the page does in the browser. Gradio's events call the functions of `window.trope`.
window.trope = (() => {
  const WORKSPACE_ID_BYTES = 16;
  const restoredNames = new Set();

  function readStorage(name) {
    return JSON.parse(sessionStorage.getItem(`trope.${name}`));
  }

  function writeStorage(name, value) {
    sessionStorage.setItem(`trope.${name}`, JSON.stringify(value));
  }

  // Components report their defaults as changes while they mount, before the restoration.
  function saveValues(name, values) {
    if (restoredNames.has(name)) writeStorage(name, values);
  }

  function restoreValues(name, defaults) {
    restoredNames.add(name);
    const values = readStorage(name);
    return values?.length === defaults.length ? values : defaults;
  }

  // Returns the secret under which the server keeps this browser tab's images and results.
  function getWorkspaceId() {
    if (!readStorage("workspace")) {
      const bytes = crypto.getRandomValues(new Uint8Array(WORKSPACE_ID_BYTES));
      const digits = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0"));
      writeStorage("workspace", digits.join(""));
    }
    return readStorage("workspace");
  }

  function saveSelectedTab(tab) {
    const otherIds = (readStorage("tabs") ?? []).filter((id) => id !== tab.dataset.tabId);
    writeStorage("tabs", [...otherIds, tab.dataset.tabId]);
  }

  function restoreSelectedTabs() {
    for (const id of readStorage("tabs") ?? []) {
      document.querySelector(`[role=tab][data-tab-id="${id}"]`)?.click();
    }
  }

  // Triggers the Gradio event that a clicked element names in `data-action`, with its `data-key`.
  // A `data-question` is asked for confirmation first.
  function bindActions(element, trigger, actions) {
    element.addEventListener("click", (event) => {
      const { action, key, question } = event.target.closest("[data-action]")?.dataset ?? {};
      if (!actions.includes(action) || (question && !confirm(question))) return;
      trigger(action, { key });
    });
  }

  // Returns the server's reply: `key` for a stored file, or `error` for a refused one.
  async function uploadFile(file, maxBytes) {
    const body = new FormData();
    // One byte over the limit is enough for the server to refuse the file.
    body.append("file", file.slice(0, maxBytes + 1), file.name);
    try {
      const url = `workspaces/${getWorkspaceId()}/files`;
      const response = await fetch(url, { method: "POST", body });
      return await response.json();
    } catch {
      return { error: `${file.name} could not be uploaded. Drop it again.` };
    }
  }

  // Uploads each file in a request of its own, so that a refused one does not affect the others.
  function bindDropZone(element, trigger, maxBytes) {
    const input = element.querySelector("input");
    const status = element.querySelector("[role=status]");
    input.addEventListener("change", async () => {
      const files = [...input.files];
      input.value = "";
      const uploads = [];
      for (const file of files) {
        status.textContent = `Uploading ${uploads.length + 1} of ${files.length}`;
        uploads.push(await uploadFile(file, maxBytes));
      }
      status.textContent = "";
      if (uploads.length) trigger("upload", { uploads });
    });
  }

  function scrollToElement(selector, block) {
    const scroll = () => document.querySelector(selector)?.scrollIntoView({ block });
    // Gradio renders a handler's updates in the next frame.
    requestAnimationFrame(() => requestAnimationFrame(scroll));
  }

  document.addEventListener("click", ({ target }) => {
    if (target.matches("[role=tab]")) saveSelectedTab(target);
    if (target.matches("a.report-link")) {
      const title = document.querySelector("#report-title input").value;
      target.search = new URLSearchParams({ title });
    }
  });

  // A card is not a native button, so it has no activation keys of its own.
  document.addEventListener("keydown", (event) => {
    const isActivationKey = event.key === "Enter" || event.key === " ";
    if (!isActivationKey || !event.target.matches("[role=button][data-action]")) return;
    event.preventDefault();
    event.target.click();
  });

  return {
    bindActions,
    bindDropZone,
    getWorkspaceId,
    restoreSelectedTabs,
    restoreValues,
    saveValues,
    scrollToElement,
  };
})();
