const byId = id => document.getElementById(id);
const slider = byId("round"), last = frames.length - 1;
let timer = null;

function show(index) {
  slider.value = index;
  const at = slider.valueAsNumber, frame = frames[at];
  for (const [id, text] of Object.entries(frame.texts)) byId(id).textContent = text;
  slider.setAttribute("aria-valuetext", frame.texts.heading);
  byId("plane").setAttribute("d", frame.plane);
  byId("plane").classList.toggle("trial", frame.trial);
  byId("ball").setAttribute("d", frame.ball);
  const played = frames.slice(0, at + 1).filter(each => each.game === frame.game && each.points.length);
  for (const seat of [0, 1]) {
    const trail = played.map(each => each.points[seat]), point = byId(`point-${seat}`);
    byId(`trail-${seat}`).setAttribute("d", trail.map((each, step) => (step ? "L" : "M") + each).join(""));
    byId(`visited-${seat}`).setAttribute("d", trail.map(each => `M${each}h0`).join(""));
    point.style.display = frame.points.length ? "" : "none";
    point.setAttribute("transform", `translate(${frame.points[seat] ?? 0})`);
    point.classList.toggle("moved", frame.movers.includes(seat));
  }
  for (const cursor of document.querySelectorAll(".cursor")) cursor.setAttribute("d", frame.cursor);
}

function setPlaying(isPlaying) {
  clearInterval(timer);
  timer = isPlaying ? setInterval(advance, Math.min(1200, Math.max(120, 20000 / last))) : null;
  byId("play").textContent = isPlaying ? "Pause" : "Play";
  // A screen reader could not keep up with every round.
  byId("telling").setAttribute("aria-live", isPlaying ? "off" : "polite");
}

function advance() {
  show(slider.valueAsNumber + 1);
  if (slider.valueAsNumber === last) setPlaying(false);
}

function step(by) {
  setPlaying(false);
  show(slider.valueAsNumber + by);
}

byId("play").onclick = () => {
  if (timer === null && slider.valueAsNumber === last) show(0);
  setPlaying(timer === null);
};
byId("back").onclick = () => step(-1);
byId("next").onclick = () => step(1);
slider.oninput = () => step(0);
show(last);
