// Pans and zooms a layer of an SVG element, by mouse, wheel or fingers.

/** At this scale there is room for all the text, and notes can be read. */
export const READABLE_SCALE = 0.7;

const MAX_FITTED_SCALE = 1;
// A graph that would have to be smaller than this to fit is first shown only in part.
const MIN_OPENING_SCALE = 0.3;
const MIN_SCALE = 0.1;
const MAX_SCALE = 2.5;
const DRAG_THRESHOLD_PX = 5;
const ZOOM_PER_WHEEL_PX = 0.002;
// A pinch on a touchpad arrives as small turns of the wheel, with Control held.
const ZOOM_PER_PINCH_PX = 0.01;
const MAX_WHEEL_EXPONENT = 0.3;
// Room for the names, which do not shrink with the graph, and for the controls.
const INSET_PX = { x: 16, top: 46, bottom: 50 };

export function viewport(surface, layer, { onScale, signal }) {
  let bounds = null;
  let isFitted = true;
  let view = { x: 0, y: 0, scale: 1 };
  let [width, height] = [0, 0];

  function apply(changed) {
    view = changed;
    layer.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
    onScale(view.scale);
  }

  function centreOn(box, scale) {
    const x = width / 2 - (box.x + box.width / 2) * scale;
    apply({ x, y: height / 2 - (box.y + box.height / 2) * scale, scale });
  }

  function fittedScale() {
    const across = Math.max(width - 2 * INSET_PX.x, 1) / bounds.width;
    const down = Math.max(height - INSET_PX.top - INSET_PX.bottom, 1) / bounds.height;
    return Math.min(across, down, MAX_FITTED_SCALE);
  }

  /** It stays fitted until the user moves it. */
  function fit() {
    isFitted = true;
    if (bounds) centreOn(bounds, fittedScale());
  }

  function focus(box) {
    isFitted = false;
    centreOn(box, Math.max(view.scale, READABLE_SCALE));
  }

  /** Takes a new drawing. Unless that is the first, it keeps a view that the user has chosen. */
  function open(newBounds, firstBox) {
    const isFirst = !bounds;
    bounds = newBounds;
    measure();
    if (isFitted) fit();
    if (isFirst && firstBox && view.scale < MIN_OPENING_SCALE) focus(firstBox);
    onScale(view.scale);
  }

  function zoom(factor, x = width / 2, y = height / 2) {
    if (!bounds) return;
    const least = Math.min(MIN_SCALE, fittedScale());
    const scale = Math.max(least, Math.min(view.scale * factor, MAX_SCALE));
    const change = scale / view.scale;
    isFitted = false;
    apply({ x: x - (x - view.x) * change, y: y - (y - view.y) * change, scale });
  }

  /** Brings the box into sight if it is not. */
  function reveal(box) {
    const [left, top] = [view.x + box.x * view.scale, view.y + box.y * view.scale];
    const [right, bottom] = [left + box.width * view.scale, top + box.height * view.scale];
    if (left < 0 || top < 0 || right > width || bottom > height) centreOn(box, view.scale);
  }

  /** What was in the middle stays there. */
  function measure() {
    if (!surface.clientWidth) return;
    const [dx, dy] = [(surface.clientWidth - width) / 2, (surface.clientHeight - height) / 2];
    [width, height] = [surface.clientWidth, surface.clientHeight];
    if (isFitted) fit();
    else apply({ ...view, x: view.x + dx, y: view.y + dy });
  }

  function pointOf({ clientX, clientY }) {
    const { left, top } = surface.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  function onWheel(event) {
    event.preventDefault();
    const exponent = -event.deltaY * (event.ctrlKey ? ZOOM_PER_PINCH_PX : ZOOM_PER_WHEEL_PX);
    const { x, y } = pointOf(event);
    zoom(Math.exp(Math.max(-MAX_WHEEL_EXPONENT, Math.min(exponent, MAX_WHEEL_EXPONENT))), x, y);
  }

  const pointers = new Map();
  let isDragging = false;

  /** The middle of the fingers, and how far apart they are. */
  function grip() {
    const [a, b = a] = pointers.values();
    return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, spread: Math.hypot(a.x - b.x, a.y - b.y) };
  }

  function onDown(event) {
    if (event.isPrimary) pointers.clear();
    pointers.set(event.pointerId, pointOf(event));
    isDragging = pointers.size > 1;
  }

  function onMove(event) {
    if (!event.buttons) pointers.delete(event.pointerId);
    if (!pointers.has(event.pointerId)) return;
    const [was, now] = [pointers.get(event.pointerId), pointOf(event)];
    isDragging ||= Math.hypot(now.x - was.x, now.y - was.y) >= DRAG_THRESHOLD_PX;
    if (!isDragging) return;
    // Only now, since a captured pointer's click no longer reaches the node under it.
    surface.setPointerCapture(event.pointerId);
    const before = grip();
    pointers.set(event.pointerId, now);
    const after = grip();
    view = { ...view, x: view.x + after.x - before.x, y: view.y + after.y - before.y };
    zoom(before.spread && after.spread ? after.spread / before.spread : 1, after.x, after.y);
  }

  surface.addEventListener("wheel", onWheel, { passive: false });
  surface.addEventListener("pointerdown", onDown);
  surface.addEventListener("pointermove", onMove);
  for (const ending of ["pointerup", "pointercancel"]) {
    surface.addEventListener(ending, (event) => pointers.delete(event.pointerId));
  }
  const resizes = new ResizeObserver(measure);
  resizes.observe(surface);
  signal.addEventListener("abort", () => resizes.disconnect());
  return { open, fit, zoom, focus, reveal };
}
