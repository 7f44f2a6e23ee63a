// Event handlers change `state`, requests fill `loaded`, and render() draws both.
// Titles, ids and URL parameters are data: they reach the document only as text.

const DEBOUNCE_MS = 200;
const POLL_MS = 2000;
const TIMEOUT_MS = 15000;
const MATCH_COUNT = 6;
const HISTORY_COUNT = 5;
const FILTER_PREFIX = "where.";
const EXPLANATIONS = {
  contribution: { prefix: "Because of", note: "The reasons are exact parts of each score." },
  similarity: { prefix: "Similar to", note: "The reasons are similar items, not parts of the score." },
};

const getElement = (id) => document.getElementById(id);
const searchInput = getElement("search");
const getSearchText = () => searchInput.value.trim();

const state = { picks: new Set(), user: "", where: new Map() };
const loaded = { model: null, matches: null, suggestions: null };
const errors = { model: null, matches: null, suggestions: null };
const controllers = {};
const timers = {};
const titlesById = new Map();
const renderedSignatures = new Map();

// State in the URL. It is in the fragment, which keeps user ids out of access logs.

function readUrl() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const filters = [...parameters].filter(([name, value]) => name.startsWith(FILTER_PREFIX) && value);
  state.where = new Map(filters.map(([name, value]) => [name.slice(FILTER_PREFIX.length), value]));
  state.picks = new Set(parameters.getAll("pick").filter(Boolean));
  state.user = getElement("user").value = parameters.get("user") ?? "";
  getElement("diversity").value = Number(parameters.get("diversity")) || 0;
  searchInput.value = (parameters.get("search") ?? "").slice(0, searchInput.maxLength);
}

function writeUrl() {
  const parameters = [
    ...[...state.picks].map((id) => ["pick", id]),
    ["user", state.user],
    ...[...state.where].map(([name, value]) => [FILTER_PREFIX + name, value]),
    ["diversity", getElement("diversity").valueAsNumber],
    ["search", getSearchText()],
  ];
  history.replaceState(null, "", `#${new URLSearchParams(parameters.filter(([, value]) => value))}`);
}

// Requests

async function fetchJson(path, body, signal) {
  const options = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  // fetch() refuses a relative URL if the page's own URL holds the API key as a password.
  const url = new URL(path, location.origin + location.pathname);
  const signals = [AbortSignal.timeout(TIMEOUT_MS), signal].filter(Boolean);
  const response = await fetch(url, { ...options, signal: AbortSignal.any(signals) }).catch(() => {
    throw new Error("the service did not respond");
  });
  const content = await response.json().catch(() => null);
  if (!response.ok || !content) {
    const reason = response.status === 401 ? "reload the page to enter the API key" : content?.error;
    throw Object.assign(new Error(`${reason ?? "unexpected response"} (HTTP ${response.status})`), { status: response.status });
  }
  for (const item of Array.isArray(content.items) ? content.items : []) {
    for (const { id, title } of [item, ...(item.because ?? [])]) titlesById.set(id, title ?? id);
  }
  return content;
}

// Stores the result of `fetchValue` in loaded[name] or errors[name], unless a newer call superseded it.
async function loadResource(name, fetchValue) {
  clearTimeout(timers[name]);
  controllers[name]?.abort();
  const { signal } = (controllers[name] = new AbortController());
  const [{ value, reason }] = await Promise.allSettled([fetchValue(signal)]);
  if (signal.aborted) return;
  controllers[name] = null;
  errors[name] = reason ?? null;
  if (!reason) loaded[name] = value;
  render();
}

function debounceLoad(name, load) {
  clearTimeout(timers[name]);
  timers[name] = setTimeout(load, DEBOUNCE_MS);
}

async function fetchMatches(text, signal) {
  return text ? { text, items: (await fetchJson("search", { text, k: MATCH_COUNT }, signal)).items } : null;
}

function loadMatches() {
  writeUrl();
  return loadResource("matches", (signal) => fetchMatches(getSearchText(), signal));
}

function loadSuggestions() {
  const attributes = loaded.model?.attributes;
  if (attributes) state.where = new Map([...state.where].filter(([name]) => Array.isArray(attributes[name])));
  writeUrl();
  render();
  const picks = [...state.picks];
  const untitledPicks = picks.filter((id) => !titlesById.has(id));
  const request = {
    user: state.user || null,
    history: picks,
    exclude: picks,
    where: Object.fromEntries(state.where),
    diversity: getElement("diversity").valueAsNumber,
    explain: true,
  };
  return loadResource("suggestions", async (signal) => {
    const [response, userHistory] = await Promise.all([
      fetchJson("recommend", request, signal),
      request.user && fetchJson("history", { user: request.user, k: HISTORY_COUNT }, signal),
      // Only for the titles of picks from the URL, which otherwise show their ids.
      untitledPicks.length && fetchJson("rank", { candidates: untitledPicks }, signal).catch(() => null),
    ]);
    return { request, response, userHistory };
  });
}

// Reloads the lists when the model or its rules change, and retries those that failed.
async function pollModel() {
  const getRevision = () => JSON.stringify([loaded.model?.model, loaded.model?.rules_version]);
  const previousRevision = getRevision();
  if (!document.hidden || !loaded.model) await loadResource("model", (signal) => fetchJson("model", null, signal));
  // Each further request would open the password prompt again.
  if (errors.model?.status === 401) return;
  setTimeout(pollModel, POLL_MS);
  if (errors.model) return;
  const hasChanged = getRevision() !== previousRevision;
  const needsRetry = (name) => errors[name] && errors[name].status !== 400 && !controllers[name];
  if (hasChanged || needsRetry("suggestions")) loadSuggestions();
  if (hasChanged || needsRetry("matches")) loadMatches();
}

// Rendering

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Screen readers announce a live region whenever it is written to.
function setText(id, text) {
  if (getElement(id).textContent !== text) getElement(id).textContent = text;
}

const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function formatAge(seconds) {
  const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, size]) => seconds >= size) ?? [];
  return unit ? `${formatCount(Math.floor(seconds / size), unit)} ago` : "just now";
}

// The id is added where another item has the same title, or where the id is the search text.
function formatLabel(id) {
  const title = titlesById.get(id) ?? id;
  const normalize = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();
  const isDuplicate = [...titlesById].some(([otherId, other]) => otherId !== id && normalize(other) === normalize(title));
  const isSearched = title !== id && normalize(id) === normalize(loaded.matches?.text ?? "");
  return isDuplicate || isSearched ? `${title} (id ${id})` : title;
}

// Redraws the container only if `rows` changed, and keeps the focus on the same key or index.
function renderRows(id, rows, createRow) {
  const container = getElement(id);
  const signature = JSON.stringify(rows);
  if (renderedSignatures.get(id) === signature) return;
  renderedSignatures.set(id, signature);
  const getControls = () => [...container.querySelectorAll("button, select")];
  const focused = document.activeElement;
  const focusedIndex = getControls().indexOf(focused);
  container.replaceChildren(...rows.map(createRow));
  if (focusedIndex < 0) return;
  const controls = getControls();
  (controls.find(({ name }) => name === focused.name) ?? controls[focusedIndex] ?? controls.at(-1) ?? searchInput).focus();
}

function createItemButton({ id, label }, onPress, ariaLabel = null) {
  return createElement("button", { type: "button", name: id, ariaLabel, onclick: () => onPress(id) }, createElement("bdi", {}, label));
}

function createFilter({ name, values }, index) {
  const onchange = ({ target }) => {
    if (target.value) state.where.set(name, target.value);
    else state.where.delete(name);
    loadSuggestions();
  };
  const options = [new Option("Any", ""), ...values.map((value) => new Option(value, value))];
  const select = createElement("select", { id: `filter-${index}`, name, onchange }, ...options);
  return createElement("div", {}, createElement("label", { htmlFor: select.id }, `Only ${name}`), select);
}

function renderModel() {
  if (!loaded.model) return;
  const { model, kind, items, age_seconds, attributes } = loaded.model;
  const facts = [model.version && `${model.name} version ${model.version}`, kind, formatCount(items, "item"), `made ${formatAge(age_seconds)}`];
  setText("live", `${errors.model ? "Last seen" : "Live"}: ${facts.filter(Boolean).join(" · ")}`);
  // A value from the URL may not be among the most common ones.
  const filters = Object.entries(attributes)
    .filter(([, values]) => values?.length)
    .map(([name, values]) => ({ name, values: [...new Set([...values, state.where.get(name)])].filter(Boolean) }));
  renderRows("filters", filters, createFilter);
  for (const select of getElement("filters").querySelectorAll("select")) {
    const value = state.where.get(select.name) ?? "";
    if (select.value !== value) select.value = value;
  }
}

function renderSearch() {
  const matches = errors.matches ? null : loaded.matches;
  const items = matches?.items ?? [];
  setText("search-error", errors.matches ? `The search failed: ${errors.matches.message}.` : "");
  setText("search-status", !matches ? "" : `${items.length ? "Matches" : "No match"} for “${matches.text}”`);
  const rows = items.map(({ id }) => ({ id, label: formatLabel(id) + (state.picks.has(id) ? " (picked)" : "") }));
  renderRows("matches", rows, (row) => createElement("li", {}, createItemButton(row, pickMatch)));
  const picks = [...state.picks].map((id) => ({ id, label: formatLabel(id) }));
  renderRows("picks", picks, (row) => createElement("li", {}, createItemButton(row, removePick, `Remove ${row.label}`)));
}

// Describes the request that produced the list, which differs from `state` if the list is stale.
function describeBasis({ request, response, userHistory }) {
  const isUserUnknown = Boolean(response.unknown.user);
  const unknownPickCount = response.unknown.history?.length ?? 0;
  const pickCount = request.history.length - unknownPickCount;
  const inputs = [
    request.user && !isUserUnknown && `user ${request.user} (${formatCount(userHistory.total, "past item")})`,
    pickCount && formatCount(pickCount, "pick"),
  ].filter(Boolean).join(" and ");
  const sentences = [
    response.source === "popularity" || !inputs ? "The most popular items." : `Based on ${inputs}.`,
    isUserUnknown && `The model does not know user ${request.user}.`,
    unknownPickCount && `The model does not know ${formatCount(unknownPickCount, "pick")}.`,
    ...Object.entries(request.where).map(([name, value]) => `Only ${name}: ${value}.`),
    !response.items.length && "No item is left to suggest.",
  ];
  return sentences.filter(Boolean).join(" ");
}

function renderSuggestions() {
  const error = errors.suggestions ?? errors.model;
  setText("problem", error ? `The suggestions could not be updated: ${error.message}.` : "");
  if (!loaded.suggestions) return;
  const { request, response, userHistory } = loaded.suggestions;
  const explanation = EXPLANATIONS[response.explanation];
  getElement("stale").hidden = !error;
  getElement("suggestions").classList.toggle("stale", Boolean(error));
  setText("basis", describeBasis(loaded.suggestions));
  setText("source", `From ${response.source}. ${explanation?.note ?? ""}`);
  const rows = response.items.map(({ id, because }) => ({
    id,
    label: formatLabel(id),
    reasons: because?.length ? `${explanation.prefix} ${because.map((item) => formatLabel(item.id)).join(" · ")}` : "",
  }));
  renderRows("suggestions", rows, (row) => createElement("li", {}, createItemButton(row, addPick), createElement("small", {}, row.reasons)));

  const pastItems = request.user === state.user ? userHistory.items : [];
  const caption = pastItems.length && `The latest ${pastItems.length} of ${formatCount(userHistory.total, "past item")} of user ${request.user}:`;
  setText("history-caption", caption || "");
  renderRows("history", pastItems.map(({ id }) => formatLabel(id)), (label) => createElement("li", {}, label));
}

function render() {
  renderModel();
  renderSearch();
  renderSuggestions();
}

// Events

function addPick(id) {
  state.picks.add(id);
  loadSuggestions();
}

function removePick(id) {
  state.picks.delete(id);
  loadSuggestions();
}

function setSearchText(text) {
  searchInput.value = text;
  loadMatches();
}

function pickMatch(id) {
  searchInput.focus();
  setSearchText("");
  addPick(id);
}

// Enter searches afresh, since the matches on display may be for earlier text. The input is cleared
// at once so that the next title can be typed, and the queue keeps the picks in order.
let pickQueue = Promise.resolve();
getElement("search-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = getSearchText();
  if (!text) return;
  setSearchText("");
  pickQueue = pickQueue.then(async () => {
    const matches = await fetchMatches(text).catch(() => null);
    if (matches?.items.length) addPick(matches.items[0].id);
    // Searching again displays "No match" or the error.
    else if (!searchInput.value) setSearchText(text);
  });
});

searchInput.addEventListener("input", () => debounceLoad("matches", loadMatches));
getElement("diversity").addEventListener("input", () => debounceLoad("suggestions", loadSuggestions));

function lookUpUser() {
  state.user = getElement("user").value.trim();
  loadSuggestions();
}

getElement("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  lookUpUser();
});
getElement("user").addEventListener("input", ({ target }) => {
  if (!target.value) lookUpUser();
});

document.addEventListener("keydown", (event) => {
  // Holding Enter would pick or remove one item after another.
  if (event.key === "Enter" && event.repeat) event.preventDefault();
  const controls = [searchInput, ...getElement("matches").querySelectorAll("button")];
  const index = controls.indexOf(event.target);
  const targetIndex = { ArrowDown: index + 1, ArrowUp: index - 1, Escape: 0 }[event.key];
  if (index < 0 || event.isComposing || !controls[targetIndex] || targetIndex === index) return;
  event.preventDefault();
  controls[targetIndex].focus();
});

// A click on an item moves the layout, so the rest of a double click would hit another control.
let wasItemClicked = false;
for (const type of ["mousedown", "click"]) {
  const suppressRepeatedClick = (event) => {
    if (event.detail <= 1) wasItemClicked = Boolean(event.target.closest("li button"));
    else if (wasItemClicked) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  document.addEventListener(type, suppressRepeatedClick, { capture: true });
}

window.addEventListener("hashchange", () => {
  readUrl();
  loadSuggestions();
  loadMatches();
});

readUrl();
pollModel();
