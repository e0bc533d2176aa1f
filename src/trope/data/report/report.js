const form = document.getElementById("controls");
const selection = document.getElementById("selection");
const list = document.querySelector(".cards");
const filters = [...form.querySelectorAll("[data-filter]")];
const collator = new Intl.Collator(undefined, { numeric: true });
const items = [...list.children].map((element, index) => ({
  element,
  index,
  name: element.dataset.name || element.querySelector(".text")?.textContent || "",
  probability: parseFloat(element.dataset.probability),
  text: normalizeText(getSearchText(element)),
}));

const COMPARATORS = {
  input: (first, second) => first.index - second.index,
  name: (first, second) => collator.compare(first.name, second.name),
  metaphor: createComparator((probability) => 1 - probability),
  literal: createComparator((probability) => probability),
  uncertain: createComparator((probability) => Math.abs(probability - 0.5)),
};

// Sorts by a key from 0 to 1. Failed rows have no probability, and come last.
function createComparator(getKey) {
  const getRank = (item) => (Number.isNaN(item.probability) ? 2 : getKey(item.probability));
  return (first, second) => getRank(first) - getRank(second);
}

// Leaves out the labels, which every card has.
function getSearchText(element) {
  const values = element.querySelectorAll(".text, [role=alert], dd, footer");
  return [...values].map((value) => value.textContent).join(" ");
}

function normalizeText(text) {
  return text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();
}

function sortItems() {
  const fragment = document.createDocumentFragment();
  for (const item of [...items].sort(COMPARATORS[form.elements.order.value])) {
    fragment.append(item.element);
  }
  list.append(fragment);
}

function filterItems() {
  const activeFilters = filters.filter((select) => select.selectedIndex > 0);
  const query = normalizeText(form.elements.query.value);
  for (const { element, text } of items) {
    const hasValue = (select) => element.dataset[select.dataset.filter] === select.value;
    element.hidden = !(activeFilters.every(hasValue) && text.includes(query));
  }
  const criteria = activeFilters.map((select) => select.selectedOptions[0].text);
  if (query) criteria.push(`“${query}”`);
  const visibleCount = items.filter((item) => !item.element.hidden).length;
  selection.textContent = `Showing ${visibleCount} of ${items.length}: ${criteria.join(", ")}.`;
  selection.hidden = criteria.length === 0;
}

form.addEventListener("input", ({ target }) => (target.name === "order" ? sortItems() : filterItems()));
form.addEventListener("submit", (event) => event.preventDefault());
form.hidden = items.length < 2;
