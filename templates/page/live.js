// Keeps up with a run that is still going. See docs/page.md.

const POLL = 1000;

// Loads the file of news, which calls `aide.hear`, until the run ends or the file is not there.
function follow(onChange) {
  let fresh;
  aide.hear = (update, written) => {
    fresh = update;
    run.written = written;
  };
  const load = () => new Promise((resolve) => {
    const script = html("script", { src: `${run.news}?${Date.now()}`, load: () => done(true), error: () => done(false) });
    const done = (found) => { script.remove(); resolve(found); };
    document.head.append(script);
  });
  const poll = async () => {
    run.following = await load();
    // The news is written after the page, so it can be the older of the two.
    if (fresh?.state.seconds >= run.state.seconds && JSON.stringify(fresh.state) !== JSON.stringify(run.state)) {
      if (!run.absorb(fresh)) (await reread()).forEach((update) => run.absorb(update));
      onChange();
    }
    showStatus();
    if (run.following && !run.state.ended) setTimeout(poll, POLL);
  };
  run.following = true;
  poll();
}

// Opens this page again in a hidden frame, which hands over its updates.
function reread() {
  return new Promise((resolve) => {
    const frame = html("iframe", { hidden: "", src: `${location.pathname}?${Date.now()}#relay` });
    const listen = (event) => event.source === frame.contentWindow && done(event.data);
    const patience = setTimeout(() => done([]), 30 * POLL);
    const done = (updates) => {
      clearTimeout(patience);
      removeEventListener("message", listen);
      frame.remove();
      resolve(updates);
    };
    addEventListener("message", listen);
    document.body.append(frame);
  });
}

// Files have no origin to name, but only another file can frame one.
function relay() {
  parent.postMessage(storedUpdates(), location.protocol === "file:" ? "*" : location.origin);
}
