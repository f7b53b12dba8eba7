// One question at a time. Each request names the state that it answers, and gets the next one back.
RoadMap.open().then(map => {
  let state = null, isBusy = false;
  const signs = ["Start", "End", "A", "B"].map(text => {
    const marker = map.marker(text, text, () => {});
    marker.button.tabIndex = -1;
    marker.button.classList.add(text.toLowerCase());
    return marker;
  });

  // Where a line is furthest from the other, so that its letter cannot be taken for the other's.
  function clearestPlace(line, other) {
    const away = place => other.reduce((least, each) => Math.min(least, apart(place, each)), Infinity);
    const some = line.filter((_, i) => i % Math.ceil(line.length / 200) === 0), aways = some.map(away);
    return some[aways.indexOf(Math.max(...aways))];
  }

  function draw([a, b]) {
    map.layers = [
      {lines: [a], kind: "shortest", width: 7},
      {lines: [b], kind: "starting", width: 4, dash: [9, 7], cased: false},
    ];
    map.fit([...a, ...b]);
    [a[0], a.at(-1), clearestPlace(a, b), clearestPlace(b, a)].forEach((place, i) => signs[i].put(place));
  }

  function display(next) {
    const {prompt, lines, rows, options} = next.question, isNew = next.version !== state?.version;
    if (JSON.stringify(lines) !== JSON.stringify(state?.question.lines)) draw(lines);
    state = next;
    one("#count").textContent = `${next.count} ${next.count === 1 ? "answer" : "answers"}`;
    one("#undo").disabled = !next.count;
    one("#share").checked = next.is_shared;
    one("#learned").replaceChildren(...next.learned.map(words => element("li", {}, words)));
    if (!isNew) return;
    one("#prompt").textContent = prompt;
    one("#differences").replaceChildren(...rows.map(row => element("tr", {}, ...row.map(cell => element("td", {}, cell)))));
    one("#options").className = options[0].answer === "a" ? "" : "reasons";
    one("#options").replaceChildren(...options.map(({answer, label}, i) =>
      element("button", {value: answer, onclick: () => send("answer", {answer})}, element("kbd", {}, i + 1), label)));
    // A screen reader then reads the question, and Tab goes on to its answers.
    one("#prompt").focus({preventScroll: true});
    scrollTo(0, 0);
  }

  async function send(action, fields = {}) {
    if (isBusy) return;
    isBusy = true;
    let reply;
    try {
      const body = JSON.stringify({version: state?.version ?? "", ...fields});
      reply = await (await fetch(action, {method: "POST", headers: {"content-type": "application/json"}, body})).json();
    } catch {
      reply = {problem: "Trodden does not answer. Start trodden ask again; your earlier answers are kept."};
    }
    if (reply.question) display(reply);
    else one("#share").checked = Boolean(state?.is_shared);
    Object.assign(one("#problem"), {textContent: reply.problem ?? "", hidden: !reply.problem});
    isBusy = false;
  }

  one("#skip").onclick = () => send("answer", {answer: "skip"});
  one("#undo").onclick = () => send("undo");
  // The box shows what is stored, never what was only asked for.
  one("#share").onclick = event => isBusy ? event.preventDefault() : send("share", {is_shared: event.target.checked});
  document.onkeydown = event => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    const buttons = {s: one("#skip"), u: one("#undo")};
    (buttons[event.key.toLowerCase()] ?? one("#options").children[Number(event.key) - 1])?.click();
  };
  send("state");
});
