// Two markers, and the routes between them. One request is under way at a time, for the latest places.
// The trip is kept after the # of the address, which no server is sent.
RoadMap.open().then(map => {
  const FAR_M = 50, PATIENCE_MS = 200;
  const status = one("#status"), form = one("form");
  const [start, end] = [["A", "Start"], ["B", "End"]].map(([letter, label]) => map.marker(letter, label, ask));
  let isAsking = false, isStale = false;

  function inMinutes(time_s) {
    const seconds = Math.round(time_s), minutes = Math.floor(seconds / 60);
    return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  }

  const row = (name, kind, {properties: {duration_s, distance_m}}) =>
    routeRow(name, kind, inMinutes(duration_s), `${(distance_m / 1000).toFixed(2)} km`);
  const metres = line => apart(...line.map(place => map.project(place))) * EQUATOR_M * Math.cos(line[0][1] * RADIANS);

  function display({route, fastest, summary, reasons, message}, asked) {
    const isFound = Boolean(route?.geometry);
    one("#result").hidden = !isFound;
    status.textContent = isFound ? "Drag A or B to change the trip." : summary ?? message;
    if (!isFound) return map.show([]);
    const line = route.geometry.coordinates, moves = [[asked[0], line[0]], [asked[1], line.at(-1)]];
    const {duration_low_s, duration_high_s} = route.properties;
    map.show([
      {lines: moves, kind: "faint", width: 2, dash: [2, 6], cased: false},
      {lines: [fastest.geometry.coordinates], kind: "fastest", width: 8},
      {lines: [line], kind: "learned", width: 4, cased: false},
    ]);
    one("#routes").replaceChildren(row("Learned", "learned", route), row("Fastest", "fastest", fastest));
    one("#range").textContent = duration_high_s
      ? `8 in 10 such trips take from ${inMinutes(duration_low_s)} to ${inMinutes(duration_high_s)}.` : "";
    one("#moved").textContent = moves.flatMap((move, i) => metres(move) < FAR_M ? []
      : `${"AB"[i]} was moved ${Math.round(metres(move) / 10) * 10} m to the nearest road.`).join(" ");
    one("#why").hidden = !reasons.length;
    const same = route.properties.duration_s === fastest.properties.duration_s
      ? "It is also the fastest route." : "No one thing made the difference.";
    one("#reasons").replaceChildren(...(reasons.length ? reasons : [same]).map(words => element("li", {}, words)));
  }

  async function ask() {
    if (!end.place) return status.replaceChildren(start.place ? "Now click where it ends." : status.textContent);
    if ((isStale = isAsking)) return;
    isAsking = true;
    const asked = [start.place, end.place], places = asked.map(place => place.map(degrees => degrees.toFixed(6)));
    const options = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const waiting = setTimeout(() => {
      status.textContent = "Finding the routes\u2026";
      one("#result").ariaBusy = "true";
    }, PATIENCE_MS);
    try {
      const response = await fetch(`compare/v1/any/${places.join(";")}?${options}`);
      display(await response.json(), asked);
    } catch {
      display({message: "The service does not answer. Start trodden serve again."});
    }
    clearTimeout(waiting);
    one("#result").ariaBusy = "false";
    isAsking = false;
    if (isStale) return ask();
    const [from, to] = places.map(place => place.toReversed());
    history.replaceState(null, "", `#from=${from}&to=${to}${options.size ? `&${options}` : ""}`);
  }

  function restore() {
    const kept = new URLSearchParams(location.hash.slice(1));
    const places = ["from", "to"].map(name => (kept.get(name) ?? "").split(",").map(Number).reverse());
    if (!places.every(([lon, lat, more]) => Math.abs(lon) <= 180 && Math.abs(lat) < 90 && more === undefined)) return;
    for (const field of form.elements) field.value = kept.get(field.name) ?? "";
    map.fit(places);
    start.place = places[0];
    end.put(places[1]);
  }

  map.onPick = point => (start.place ? end : start).put(map.toPlace(point));
  form.onchange = ask;
  form.onsubmit = event => event.preventDefault();
  addEventListener("hashchange", restore);
  restore();
});
