// The keyboard shortcuts of the visible task. A control names its key in `data-shortcut`.
(() => {
  // Returns the control of `form` that a key press activates, if there is one.
  function findControl(form, event) {
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    if (event.key === "Enter") {
      const handlesEnter = event.target.matches("button, a, summary, img, textarea, [type=file]");
      return hasModifier || !handlesEnter ? form.querySelector("button.primary") : null;
    }
    if (hasModifier || event.target.matches("textarea, input[type=text]")) return null;
    return form.querySelector(`[data-shortcut="${CSS.escape(event.key.toLowerCase())}"]`);
  }

  function handleKeyDown(event) {
    const forms = [...document.querySelectorAll(".task-queue .task:not([inert])")];
    const form = forms.find((candidate) => candidate.offsetParent);
    // Autofill sends events that have no key.
    if (!form || !event.key || event.isComposing) return;
    if (event.key === "Escape") return event.target.blur();
    if (event.target.closest("dialog, .worker [type=text]")) return;
    const control = findControl(form, event);
    if (!control) return;
    event.preventDefault();
    if (event.repeat) return;
    if (control.type === "text") return control.focus();
    // Otherwise Enter would go to the last button or image that was clicked.
    event.target.blur();
    control.click();
  }

  document.addEventListener("keydown", handleKeyDown);
})();
