// Pans and zooms a layer of an SVG element. It stays fitted until the user moves it.

const MAX_FITTED_SCALE = 1;
const MIN_SCALE = 0.03;
const MAX_SCALE = 2.5;
const DRAG_THRESHOLD_PX = 4;
const ZOOM_PER_WHEEL_PX = 0.002;

export function viewport(surface, layer, signal) {
  let bounds = null;
  let isFitted = true;
  let view = { x: 0, y: 0, scale: 1 };

  function apply(changed) {
    view = changed;
    layer.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
  }

  function centreOn(box, scale) {
    const x = surface.clientWidth / 2 - (box.x + box.width / 2) * scale;
    apply({ x, y: surface.clientHeight / 2 - (box.y + box.height / 2) * scale, scale });
  }

  function fit(newBounds = bounds) {
    [bounds, isFitted] = [newBounds, true];
    if (!bounds || !surface.clientWidth) return;
    const { clientWidth, clientHeight } = surface;
    const scale = Math.min(clientWidth / bounds.width, clientHeight / bounds.height);
    centreOn(bounds, Math.min(scale, MAX_FITTED_SCALE));
  }

  function zoom(factor, x = surface.clientWidth / 2, y = surface.clientHeight / 2) {
    const scale = Math.max(MIN_SCALE, Math.min(view.scale * factor, MAX_SCALE));
    const change = scale / view.scale;
    isFitted = false;
    apply({ x: x - (x - view.x) * change, y: y - (y - view.y) * change, scale });
  }

  /** Brings the box into sight if it is not. */
  function reveal(box) {
    const [left, top] = [view.x + box.x * view.scale, view.y + box.y * view.scale];
    const [right, bottom] = [left + box.width * view.scale, top + box.height * view.scale];
    if (left < 0 || top < 0 || right > surface.clientWidth || bottom > surface.clientHeight) {
      centreOn(box, view.scale);
    }
  }

  function onWheel(event) {
    event.preventDefault();
    const { left, top } = surface.getBoundingClientRect();
    zoom(Math.exp(-event.deltaY * ZOOM_PER_WHEEL_PX), event.clientX - left, event.clientY - top);
  }

  let grabbed = null;

  function onMove(event) {
    if (!grabbed || !event.buttons) return void (grabbed = null);
    const [dx, dy] = [event.clientX - grabbed.x, event.clientY - grabbed.y];
    if (Math.hypot(dx, dy) < DRAG_THRESHOLD_PX) return;
    // Only now, since a captured pointer's click no longer reaches the node under it.
    surface.setPointerCapture(event.pointerId);
    isFitted = false;
    apply({ ...view, x: grabbed.view.x + dx, y: grabbed.view.y + dy });
  }

  surface.addEventListener("wheel", onWheel, { passive: false });
  surface.addEventListener(
    "pointerdown",
    ({ clientX: x, clientY: y }) => (grabbed = { x, y, view }),
  );
  surface.addEventListener("pointermove", onMove);
  const resizes = new ResizeObserver(() => isFitted && fit());
  resizes.observe(surface);
  signal.addEventListener("abort", () => resizes.disconnect());
  return { fit, zoom, reveal };
}
