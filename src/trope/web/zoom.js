// Opens an `<img class="zoomable">` in a full-screen dialog.
(() => {
  // Shows an image over the page. A click on it switches between fitted and enlarged.
  function openZoomDialog(source) {
    const dialog = document.createElement("dialog");
    dialog.className = "zoom-dialog";
    dialog.innerHTML = '<button type="button">Close</button><img>';
    const image = Object.assign(dialog.querySelector("img"), { src: source.src, alt: source.alt });
    dialog.addEventListener("click", (event) => {
      if (event.target !== image) return dialog.close();
      const horizontalFraction = event.offsetX / image.clientWidth;
      const verticalFraction = event.offsetY / image.clientHeight;
      image.classList.toggle("enlarged");
      dialog.scrollTo(
        horizontalFraction * image.clientWidth - event.clientX,
        verticalFraction * image.clientHeight - event.clientY,
      );
    });
    // The page's keyboard shortcuts must not act on the form behind the dialog.
    dialog.addEventListener("keydown", (event) => event.stopPropagation());
    dialog.addEventListener("close", () => dialog.remove());
    document.body.append(dialog);
    dialog.showModal();
  }

  document.addEventListener("click", ({ target }) => {
    if (target.matches("img.zoomable")) openZoomDialog(target);
  });

  // For an image that has a `tabindex`.
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.matches("img.zoomable")) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    openZoomDialog(event.target);
  });
})();
