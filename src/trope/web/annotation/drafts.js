// What a person has typed and not saved. It survives a reload, and ends with the browser tab.
class DraftStorage {
  constructor(route) {
    this.route = route;
  }

  // Returns the worker and the key of the task that was open, or null.
  getOpenTask() {
    return JSON.parse(sessionStorage.getItem(`trope.${this.route}`));
  }

  setOpenTask(task) {
    sessionStorage.setItem(`trope.${this.route}`, JSON.stringify(task));
  }

  saveDraft(task, form) {
    const values = Object.fromEntries(new FormData(form));
    sessionStorage.setItem(this.getDraftName(task), JSON.stringify(values));
  }

  restoreDraft(task, form) {
    const values = JSON.parse(sessionStorage.getItem(this.getDraftName(task)));
    if (!values) return;
    for (const field of form.querySelectorAll("input:enabled, textarea:enabled")) {
      if (field.matches("[type=radio], [type=checkbox]")) {
        field.checked = field.value === values[field.name];
      } else if (field.type !== "hidden") {
        field.value = values[field.name];
      }
    }
  }

  removeDraft(task) {
    sessionStorage.removeItem(this.getDraftName(task));
  }

  getDraftName({ annotator, is_adjudication, key }) {
    const parts = [this.route, annotator.toLowerCase(), is_adjudication, key];
    return `trope.draft.${JSON.stringify(parts)}`;
  }
}
