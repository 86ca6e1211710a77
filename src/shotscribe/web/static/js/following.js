// Marks the current item of the storyboard or the transcript, and keeps it in view.

import { find, findAll } from "./dom.js";
import { covers } from "./panel.js";

const REST_MS = 6000; // for which a list stays still after somebody has scrolled it or pointed at it
const ownScrolls = new WeakMap(); // where each scroller was last put by this script

const offsetOf = (scroller) => `${scroller.scrollLeft} ${scroller.scrollTop}`;

// Returns what scrolls a panel's list: the list itself where the layout gives it a size of its own, or else the page.
function scrollerOf(panel) {
  const list = find(".scroller", panel.element);
  return getComputedStyle(list).overflow === "visible" ? document.scrollingElement : list;
}

function reveal(item, scroller) {
  if (scroller === document.scrollingElement) {
    const player = find(".player-area:has(.player)");
    if (!player || getComputedStyle(player).position === "sticky") item.scrollIntoView({ block: "nearest" });
  } else {
    const [box, view] = [item.getBoundingClientRect(), scroller.getBoundingClientRect()];
    const left = box.left < view.left || box.right > view.right ? box.left - view.left - (view.width - box.width) / 2 : 0;
    const top = box.top < view.top || box.bottom > view.bottom ? box.top - view.top - Math.max(view.height - box.height, 0) / 3 : 0;
    scroller.scrollBy(left, top);
  }
  ownScrolls.set(scroller, offsetOf(scroller));
}

export function follow(playhead, panel) {
  let restsUntil = 0;
  let revealed = null; // the start of the item that was last brought into view
  const rest = () => (restsUntil = performance.now() + REST_MS);

  function mark() {
    for (const link of findAll("a[data-start]", panel.element)) link.ariaCurrent = covers(link, playhead.time) ? "true" : null;
    return find("a[aria-current]", panel.element);
  }

  function markAndReveal() {
    const current = mark();
    if (!current || current.dataset.start === revealed || performance.now() < restsUntil) return;
    revealed = current.dataset.start;
    reveal(current, scrollerOf(panel));
  }

  playhead.addEventListener("move", ({ detail: isJump }) => {
    if (isJump) {
      [restsUntil, revealed] = [0, null];
      ownScrolls.set(scrollerOf(panel), offsetOf(scrollerOf(panel)));
    }
    markAndReveal();
  });
  panel.addEventListener("change", () => {
    ownScrolls.set(scrollerOf(panel), offsetOf(scrollerOf(panel)));
    markAndReveal();
  });
  const noteScroll = ({ target }) => {
    const scroller = target.scrollingElement ?? target;
    if (scroller === scrollerOf(panel) && ownScrolls.get(scroller) !== offsetOf(scroller)) rest();
  };
  addEventListener("scroll", noteScroll, { capture: true, passive: true });
  // Not :hover, which a touch screen leaves on after a tap.
  addEventListener("pointermove", ({ pointerType, target }) => pointerType === "mouse" && panel.element.contains(target) && rest());
  revealed = mark()?.dataset.start;
}
