// Two markers, and the routes between them. One request is under way at a time, for the latest places.
RoadMap.open().then(map => {
  const status = one("#status"), form = one("form");
  const [start, end] = [["A", "Start"], ["B", "End"]].map(([letter, label]) => map.marker(letter, label, ask));
  let isAsking = false, isStale = false;

  function row(name, kind, {properties: {duration_s, distance_m}}) {
    const seconds = Math.round(duration_s), minutes = Math.floor(seconds / 60);
    const time = minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
    return routeRow(name, kind, time, `${(distance_m / 1000).toFixed(2)} km`);
  }

  function display({route, fastest, summary, reasons, message}) {
    const isFound = Boolean(route?.geometry);
    one("#result").hidden = !isFound;
    status.textContent = isFound ? "Drag A or B to change the trip." : summary ?? message;
    if (!isFound) return map.show([]);
    map.show([
      {lines: [fastest.geometry.coordinates], kind: "fastest", width: 4},
      {lines: [route.geometry.coordinates], kind: "learned", width: 5},
    ]);
    one("#routes").replaceChildren(row("Learned", "learned", route), row("Fastest", "fastest", fastest));
    one("#why").hidden = !reasons.length;
    one("#reasons").replaceChildren(...(reasons.length ? reasons : [summary]).map(words => element("li", {}, words)));
  }

  async function ask() {
    if (!end.place) return status.replaceChildren(start.place ? "Now click where it ends." : status.textContent);
    if ((isStale = isAsking)) return;
    isAsking = true;
    const places = [start, end].map(({place}) => place.map(degrees => degrees.toFixed(6))).join(";");
    try {
      const response = await fetch(`compare/v1/any/${places}?${new URLSearchParams(new FormData(form))}`);
      display(await response.json());
    } catch {
      display({message: "The service does not answer. Start trodden serve again."});
    }
    isAsking = false;
    if (isStale) ask();
  }

  map.onPick = point => (start.place ? end : start).put(map.toPlace(point));
  form.onchange = ask;
  form.onsubmit = event => event.preventDefault();
});
