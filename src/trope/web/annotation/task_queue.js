// The Annotate or the Study tab. The server renders each step, and keeps no session. A form is
// replaced only after every request has succeeded, so a failure leaves it ready for a retry.
(() => {
  const REQUEST_TIMEOUT_MILLISECONDS = 120_000;
  const NETWORK_ERROR = "The server did not answer. What you entered is still here: try again.";

  // Posts a request, and returns the JSON reply or throws an error whose message can be shown.
  async function sendRequest(path, options) {
    let response, reply;
    try {
      // The origin has no credentials, which fetch() refuses in a URL.
      const url = new URL(path, location.origin + location.pathname);
      response = await fetch(url, { method: "POST", ...options });
      reply = await response.json();
    } catch {
      throw new Error(NETWORK_ERROR);
    }
    if (!response.ok) throw new Error(reply?.error ?? NETWORK_ERROR);
    return reply;
  }

  class TaskQueue extends HTMLElement {
    // The worker and the key with which the visible form was opened, or null without a form.
    task = null;
    isBusy = false;

    connectedCallback() {
      if (this.drafts) return;
      this.drafts = new DraftStorage(this.dataset.route);
      this.workerForm = this.querySelector(".worker");
      this.alert = this.querySelector(".alert");
      this.step = this.querySelector(".step");
      this.history = this.querySelector(".history");
      this.addListeners();
      const openTask = this.drafts.getOpenTask();
      if (openTask) this.runCommand(this.workerForm, () => this.restoreTask(openTask));
    }

    addListeners() {
      this.addEventListener("submit", (event) => {
        event.preventDefault();
        const isStart = event.target === this.workerForm;
        this.runCommand(event.submitter, () => (isStart ? this.openNextTask() : this.saveTask()));
      });
      this.addEventListener("click", (event) => {
        const button = event.target.closest("button");
        // The second click of a double click would act on the next task.
        if (button && event.detail > 1) return event.preventDefault();
        const { command, taskKey } = button?.dataset ?? {};
        if (command) this.runCommand(button, () => this[command](taskKey));
      });
      this.step.addEventListener("input", () => this.drafts.saveDraft(this.task, this.taskForm));
      this.workerForm.addEventListener("input", ({ target }) => {
        this.history.open = false;
        const isRoleChange = target.type === "radio" && this.task;
        if (isRoleChange) this.runCommand(target, () => this.openNextTask());
      });
      this.history.addEventListener("toggle", () => {
        this.history.lastElementChild.replaceChildren();
        if (this.history.open) this.loadHistory().catch((error) => this.showError(error));
      });
      this.querySelector("[type=file]")?.addEventListener("change", ({ target }) => {
        this.uploadFiles(target).catch((error) => this.showError(error, target));
      });
      window.addEventListener("pagehide", () => this.releaseTask());
    }

    get taskForm() {
      return this.step.querySelector("form");
    }

    // The name and the role are read for each request, so it acts for the person who is shown.
    get worker() {
      const { annotator, is_adjudication } = this.workerForm.elements;
      return {
        annotator: annotator.value.trim(),
        is_adjudication: is_adjudication?.value === "true",
      };
    }

    get isNameChanged() {
      return this.task?.annotator.toLowerCase() !== this.worker.annotator.toLowerCase();
    }

    post(action, fields, keepalive = false) {
      return sendRequest(`${this.dataset.route}/${action}`, {
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ ...this.worker, ...fields }),
        signal: AbortSignal.timeout(REQUEST_TIMEOUT_MILLISECONDS),
        keepalive,
      });
    }

    // Runs one command at a time, and shows its error next to `control`.
    async runCommand(control, command) {
      if (this.isBusy) return;
      const focusedElement = document.activeElement;
      this.setBusy(true);
      try {
        await command();
        this.setBusy(false);
        this.revealStep();
      } catch (error) {
        this.setBusy(false);
        focusedElement.focus({ preventScroll: true });
        this.showError(error, control);
      }
    }

    setBusy(isBusy) {
      this.isBusy = isBusy;
      this.alert.hidden = true;
      for (const form of this.querySelectorAll("form")) form.inert = isBusy;
    }

    showError(error, control = this.history) {
      const group = control.closest(".actions, .worker, .notice, .revision, details");
      (group ?? this.workerForm).after(this.alert);
      this.alert.textContent = error.message;
      this.alert.hidden = false;
      this.alert.scrollIntoView({ block: "nearest" });
    }

    // Moves the focus to the new step, and scrolls to it unless it is wholly in view.
    revealStep() {
      this.step.querySelector("h2").focus({ preventScroll: true });
      const { top, bottom } = this.step.getBoundingClientRect();
      if (top < 0 || bottom > innerHeight) this.step.scrollIntoView();
    }

    async showStep({ html }) {
      this.step.innerHTML = html;
      this.history.open = false;
      const form = this.taskForm;
      this.task = form && { ...this.worker, key: form.dataset.taskKey };
      this.drafts.setOpenTask(this.task);
      if (!form) return;
      this.drafts.restoreDraft(this.task, form);
      form.inert = true;
      // The images' heights decide whether to scroll.
      await Promise.allSettled([...form.querySelectorAll("img")].map((image) => image.decode()));
    }

    async openNextTask() {
      if (this.isNameChanged) await this.releaseTask();
      await this.showStep(await this.post("next"));
    }

    async openTask(key) {
      if (this.isNameChanged) await this.releaseTask();
      await this.showStep(await this.post("open", { key }));
    }

    async restoreTask({ annotator, is_adjudication, key }) {
      const fields = this.workerForm.elements;
      fields.annotator.value = annotator;
      if (fields.is_adjudication) fields.is_adjudication.value = is_adjudication;
      await this.openTask(key);
    }

    async saveTask() {
      const isOtherRole = this.task.is_adjudication !== this.worker.is_adjudication;
      if (isOtherRole) throw new Error("This form is for the other role. Press Start.");
      if (this.isNameChanged && "isAnswered" in this.taskForm.dataset) {
        throw new Error(`This is the saved answer of ${this.task.annotator}. Press Start.`);
      }
      const savedTask = this.task;
      const values = Object.fromEntries(new FormData(this.taskForm));
      await this.post("save", { key: savedTask.key, ...values });
      this.drafts.removeDraft(savedTask);
      await this.openNextTask();
    }

    async skipTask() {
      await this.post("skip", { key: this.task.key });
      await this.openNextTask();
    }

    // A failure is ignored, because the lease expires by itself.
    async releaseTask() {
      if (this.task && "hasLeases" in this.dataset) {
        await this.post("release", this.task, true).catch(() => {});
      }
    }

    async loadHistory() {
      const { html } = await this.post("history");
      this.history.lastElementChild.innerHTML = html;
    }

    async openFirstInHistory(selector, emptyMessage) {
      await this.loadHistory();
      const button = this.history.querySelector(selector);
      if (!button) throw new Error(emptyMessage);
      await this.openTask(button.dataset.taskKey);
    }

    reopenLastAnswer() {
      return this.openFirstInHistory(".answered", "You have not answered any yet.");
    }

    reopenSkippedTask() {
      return this.openFirstInHistory(".skipped", "Others have answered the ones that you skipped.");
    }

    // Uploads each file in a request of its own, so that a refused one does not affect the others.
    async uploadFiles(input) {
      const status = this.querySelector(".upload [role=status]");
      const files = [...input.files];
      const errorMessages = [];
      let addedCount = 0;
      input.value = "";
      this.alert.hidden = true;
      for (const [index, file] of files.entries()) {
        status.textContent = `Adding ${index + 1} of ${files.length}`;
        const body = new FormData();
        body.append("file", file);
        try {
          addedCount += (await sendRequest("annotate/upload", { body })).added_count;
        } catch (error) {
          const isLost = error.message === NETWORK_ERROR;
          errorMessages.push(isLost ? `${file.name} was not added. Drop it again.` : error.message);
        }
      }
      status.textContent = `New advertisements added: ${addedCount}.`;
      if (errorMessages.length) throw new Error(errorMessages.join("\n"));
    }
  }

  customElements.define("trope-task-queue", TaskQueue);
})();
