// The state of this browser tab, and its one line to the server. demo/bridge.py is the other end.
//
// Requests go one at a time, each with the state as it then is, so no reply can overtake another.
// Whatever the user types meanwhile is laid over the reply.
window.lab ??= {};

(() => {
  const RETRY_MS = 2000;
  const SILENCE_MS = 6000; // a stream says something every two seconds
  const isOurs = (parameter) => !parameter.startsWith("__"); // Gradio has __theme, and a Space __sign

  const randomName = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

  // Storage can be blocked inside a frame, or full. What was typed then lasts until the page is reloaded.
  const read = (storage, key) => {
    try { return window[storage].getItem(`nanogpt-lab-${key}`); } catch { return null; }
  };
  const write = (storage, key, value) => {
    try { window[storage].setItem(`nanogpt-lab-${key}`, value); } catch {}
    return value;
  };

  // A private window gives a frame, such as a Space's, no storage but a cookie. The visitor's work hangs on this id.
  const COOKIE = "__Host-nanogpt-lab-visitor";
  const [, inCookie] = document.cookie.match(`(?:^|; )${COOKIE}=(\\w+)`) ?? [];
  const identity = read("localStorage", "visitor") ?? write("localStorage", "visitor", inCookie ?? randomName());
  if (!read("localStorage", "visitor")) document.cookie = `${COOKIE}=${identity}; Path=/; Secure; SameSite=None; Partitioned`;
  const page = randomName();

  // The teacher's link has its key after the #, which no server logs. It leaves the address at once.
  let unsavedKey = "";
  const keepKey = (key) => {
    write("localStorage", "teacher", key);
    unsavedKey = read("localStorage", "teacher") === key ? "" : key;
  };
  const takeKey = () => {
    const [, key] = location.hash.match(/^#teacher=(.+)/) ?? [];
    if (!key) return false;
    history.replaceState(null, "", `${location.pathname}?tab=class`);
    keepKey(new URLSearchParams(`key=${key.replace(/[+&]/g, encodeURIComponent)}`).get("key"));
    return true;
  };
  const arrivedAsTeacher = takeKey();
  addEventListener("hashchange", () => takeKey() && lab.gradio.layout.tabs.includes("class") && lab.open("class"));

  const store = JSON.parse(read("sessionStorage", "state")) ?? {
    language: read("localStorage", "language") || (navigator.language.startsWith("zh") ? "zh" : "en"),
    states: {}, // by tab
  };

  // Gradio reloads the page after a lost connection. What was typed or chosen is then sent again, but no press is.
  const waiting = store.waiting ?? []; // the first is the one under way, if `sent` is set
  const save = () => write("sessionStorage", "state", JSON.stringify({ ...store, waiting: waiting.filter((wish) => wish.replaces) }));
  let sent = null;
  let followed = null; // the request whose stream is shown
  let edits = []; // made since the last request left
  const drawn = new Set(); // until a tab has been, it has no labels and no values, and stays hidden
  let count = 0;
  let timer = null;

  // By a rule, since Gradio makes a tab's panel only when it is first opened.
  const unveil = (tab) => {
    drawn.add(tab);
    document.head.append(Object.assign(document.createElement("style"), { textContent: `#tab-${tab} { visibility: visible !important; }` }));
  };

  const setField = (tab, path, value) => {
    const names = path.split(".");
    const last = names.pop();
    names.reduce((fields, name) => (fields[name] ??= {}), (store.states[tab] ??= {}))[last] = value;
  };

  const requestFor = (wish) => {
    const { language, chosen, bookmark, states } = store;
    const key = unsavedKey || read("localStorage", "teacher") || "";
    return { page, number: ++count, identity, key, language, chosen, bookmark, state: states[wish.tab] ?? {}, ...wish };
  };

  const sendNext = () => {
    if (sent || !waiting.length) return;
    edits = [];
    sent = requestFor(waiting[0]);
    document.body.setAttribute("aria-busy", true);
    lab.gradio.act({ request: sent });
  };

  // Without an action, a request only renders.
  const ask = (wish) => {
    followed = null; // an action applies to what is on the screen, not to what a stream has in flight
    const last = waiting.length > (sent ? 1 : 0) && waiting.at(-1);
    if (last && wish.replaces && last.action === wish.action) last.value = wish.value; // the next key in a box
    else if (!last || wish.action || wish.link || last.tab !== wish.tab) waiting.push(wish);
    save();
    sendNext();
  };

  const startAfresh = (tab) => setField(tab, "refusal", {});

  lab.edit = (tab, path, value) => {
    setField(tab, path, value);
    edits.push([tab, path, value]);
    lab.act(tab);
  };

  lab.act = (tab, action, value, replaces = false) => {
    startAfresh(tab);
    edits.push([tab, "refusal", {}]);
    ask({ tab, action, value, replaces });
  };

  lab.open = (tab, link) => {
    store.tab = tab;
    startAfresh(tab);
    lab.showTab(tab);
    ask({ tab, link });
  };

  lab.selected = (tab) => {
    // Gradio also selects the first tab by itself, while the page loads.
    if (drawn.size && tab !== store.tab) lab.open(tab);
  };

  lab.speak = (language) => {
    store.language = write("localStorage", "language", language);
    ask({ tab: store.tab });
  };

  lab.turnTo = (pick) => {
    const { bookmark, link } = JSON.parse(pick);
    store.bookmark = bookmark;
    if (link) lab.open(link.tab, link);
    else ask({ tab: store.tab });
  };

  lab.receive = (text) => {
    if (!text) return;
    const reply = JSON.parse(text);
    const request = [sent, followed].find((each) => each?.number === reply.number);
    if (!request) return; // from a stream that has been overtaken
    const answered = request === sent;
    if (answered) {
      waiting.shift();
      sent = null;
    }
    clearTimeout(timer);
    document.body.classList.remove("offline");
    document.documentElement.lang = request.language === "zh" ? "zh-CN" : "en";

    store.chosen = reply.chosen;
    store.states[request.tab] = reply.state;
    if (answered) edits.forEach((edit) => setField(...edit));
    lab.paint(reply.view, waiting.map((wish) => wish.action), answered ? edits.map(([, path]) => path) : []);
    if (!drawn.has(request.tab)) unveil(request.tab);
    document.body.toggleAttribute("data-ready", true);
    if (request.tab === store.tab) showAddress(reply.link);
    save();

    if (reply.signs_out) keepKey("");
    if (reply.download) lab.save(reply.download);
    if (reply.reveal) lab.reveal(reply.reveal);
    if (reply.going) {
      Object.entries(reply.going.fields).forEach(([name, value]) => setField(reply.going.tab, name, value));
      lab.open(reply.going.tab);
    }
    if (request.tab !== store.tab && !waiting.length) ask({ tab: store.tab }); // an upload may end on another tab
    sendNext();
    if (sent) return;
    document.body.removeAttribute("aria-busy");
    if (reply.again_in === null) return void (followed = null);
    if (answered) lab.gradio.follow({ request: (followed = requestFor({ tab: request.tab, value: reply.again_in })) });
    timer = setTimeout(() => followed && lostTouch(), SILENCE_MS);
  };

  const lostTouch = () => {
    document.body.classList.add("offline");
    ask({ tab: store.tab });
  };

  lab.failed = () => {
    document.body.classList.add("offline");
    setTimeout(() => {
      sent = null;
      sendNext();
    }, RETRY_MS);
  };

  const showAddress = (link) => {
    const address = new URL(location);
    const isNewTab = ![null, link.tab].includes(address.searchParams.get("tab")); // so that Back returns to the old one
    address.search = new URLSearchParams([...Object.entries(link), ...[...address.searchParams].filter(([name]) => !isOurs(name))]);
    try {
      if (address.search !== location.search) history[isNewTab ? "pushState" : "replaceState"](null, "", address);
    } catch {} // Safari allows only ten a second
    store.query = location.search;
  };

  addEventListener("popstate", () => lab.selected(new URLSearchParams(location.search).get("tab") ?? store.tab));

  lab.connect = (parts) => {
    lab.gradio = { ...lab.gradio, ...parts };
    if (!lab.gradio.act || !lab.gradio.follow) return;
    // On a reload the address is our own, and says less than the state does.
    const query = new URLSearchParams(location.search === store.query && !arrivedAsTeacher ? "" : location.search);
    const link = Object.fromEntries([...query].filter(([name]) => isOurs(name)));
    const { tabs } = lab.gradio.layout;
    lab.open([link.tab, store.tab, tabs[0]].find((tab) => tabs.includes(tab)), link);
  };
})();
