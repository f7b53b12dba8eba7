// Replays a day, one belief at a time.
RoadMap.open().then(map => {
  const {places, beliefs, lines, modes, events, fixes} = given("day"), slider = one("#time");
  const FRAME_MS = 80, GOALS_SHOWN = 4;
  const placeOf = each => [each.lon, each.lat];
  const clock = (belief, options = {timeStyle: "short"}) => new Date(1000 * belief.time_s).toLocaleString([], options);
  const kindOf = belief => belief.alarm ? "alarm" : {foot: "starting", stay: "starting", bus: "shortest"}[belief.mode] ?? "fastest";
  const ofKind = wanted => places.filter(place => (place.kind === "goal") === wanted).map(placeOf);

  function words(belief) {
    if (belief.mode === "stay") return `At ${belief.goal_name}.`;
    const alarm = events.findLast(([row, , isAlarm]) => isAlarm && beliefs[row].time_s <= belief.time_s);
    const signal = belief.has_fix ? "" : ` No signal; within about ${Math.round(belief.radius_m)} m.`;
    return `${modes[belief.mode]}.${signal} ${belief.alarm ? alarm[1] : ""}`;
  }

  // Only the journey under way is drawn, in a colour for each mode.
  function trail(row) {
    const steps = {};
    while (row > 0 && beliefs[row].mode === "stay") row--;
    for (; row > 0 && beliefs[row].mode !== "stay"; row--)
      (steps[kindOf(beliefs[row])] ??= []).push([placeOf(beliefs[row - 1]), placeOf(beliefs[row])]);
    return [Object.entries(steps).map(([kind, lines]) => ({lines, kind, width: 4, cased: false})), beliefs[row].time_s];
  }

  function show(row) {
    const belief = beliefs[slider.value = row], [layers, began] = trail(row), here = placeOf(belief);
    one("#clock").textContent = slider.ariaValueText = clock(belief, {dateStyle: "medium", timeStyle: "medium"});
    one("#now").textContent = words(belief);
    one("#now").style.color = belief.alarm ? "var(--alarm)" : "";
    const likeliest = [...belief.goal_chances.entries()].sort((a, b) => b[1] - a[1]).slice(0, GOALS_SHOWN);
    one("#goals").replaceChildren(...likeliest.map(([goal, chance]) => (
      element("tr", {}, element("td", {}, places[goal].name), element("td", {}, `${Math.round(100 * chance)}%`))
    )));
    map.show([
      {dots: ofKind(false), kind: "alternative", width: 7},
      {dots: ofKind(true), kind: "alternative", width: 13},
      {dots: fixes.filter(fix => fix[2] >= began && fix[2] <= belief.time_s), kind: "fixes", width: 3, cased: false},
      ...layers,
      {lines: [[here, ...lines[belief.line].slice(belief.passed)]], kind: "learned", width: 4, dash: [3, 8]},
      {dots: belief.goal ? [placeOf(places[belief.goal - 1])] : [], kind: "learned", width: 17},
      {dots: [here], kind: belief.alarm ? "alarm" : "ink", width: 13},
    ]);
  }

  let playing = null;
  function play(isOn) {
    clearInterval(playing);
    playing = isOn && setInterval(() => {
      let row = slider.valueAsNumber + 1;
      while (row + 1 < beliefs.length && beliefs[row].mode === "stay" && beliefs[row + 1].mode === "stay") row++;
      if (row < beliefs.length) show(row); else play(false);
    }, FRAME_MS);
    one("#play").textContent = isOn ? "Pause" : "Play";
  }

  one("#play").onclick = () => {
    if (!playing && slider.value === slider.max) show(0);
    play(!playing);
  };
  slider.max = beliefs.length - 1;
  slider.oninput = () => show(slider.valueAsNumber);
  one("#events").append(...events.map(([row, text, isAlarm]) => {
    const button = element("button", {className: "link"}, `${clock(beliefs[row])} ${text}`);
    button.onclick = () => { play(false); show(row); map.frame.scrollIntoView({block: "nearest"}); };
    if (isAlarm) button.style.color = "var(--alarm)";
    return element("li", {}, button);
  }));
  map.onPick = at => map.tell(places.find(place => apart(map.toScreen(placeOf(place)), at) < 16)?.name);
  map.fit(beliefs.map(placeOf));
  show(0);
});
