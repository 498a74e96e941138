const [slider, play, readout, line, path, dot] =
  ["step", "play", "readout", "line", "path", "dot"].map((id) => document.getElementById(id));
const fromTop = (share) => `${100 * (1 - share)}%`;
const SECONDS = 6;
let timer = null;

function show() {
  const frame = frames[slider.valueAsNumber];
  const past = frames.slice(0, slider.valueAsNumber + 1);
  line.setAttribute("y1", fromTop(frame.line[0]));
  line.setAttribute("y2", fromTop(frame.line[1]));
  dot.setAttribute("cx", `${100 * frame.dot[0]}%`);
  dot.setAttribute("cy", fromTop(frame.dot[1]));
  path.setAttribute("points", past.map(({ dot: [x, y] }) => `${x},${1 - y}`).join(" "));
  readout.textContent = frame.text;
  slider.setAttribute("aria-valuetext", frame.text);
}

function pause() {
  clearInterval(timer);
  timer = null;
  play.textContent = "Play";
}

play.addEventListener("click", () => {
  if (timer) return pause();
  if (slider.value === slider.max) slider.value = 0;
  show();
  play.textContent = "Pause";
  timer = setInterval(() => {
    slider.stepUp();
    show();
    if (slider.value === slider.max) pause();
  }, Math.min(400, (1000 * SECONDS) / frames.length));
});
slider.addEventListener("input", () => {
  pause();
  show();
});
show();
