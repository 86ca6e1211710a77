// Shows a failure where the user is looking, until its owner clears it. No timer and no other message hides it.

const notices = new Map();

// Shows `content` in the form or dialog of the control `near`, or else over the foot of the window.
export function showFailure(owner, content, near) {
  clearFailure(owner);
  const notice = Object.assign(document.createElement("div"), { className: "notice failed failure", role: "alert" });
  notice.append(...content);
  notices.set(owner, notice);
  const holder = near?.closest("form, dialog") ?? document.querySelector("dialog:modal");
  (holder?.checkVisibility() ? holder : document.querySelector(".failures")).append(notice);
  notice.scrollIntoView({ block: "nearest" });
}

export function clearFailure(owner) {
  notices.get(owner)?.remove();
  notices.delete(owner);
}
