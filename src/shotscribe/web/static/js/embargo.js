// An admin's controls that embargo a video and lift its embargo.

import { callApi, fetchFragment, withQuery } from "./api.js";
import { find, on, toast } from "./dom.js";
import { Saver } from "./saving.js";

const { key } = find(".video-page").dataset;
const dialog = find("#embargo-terms");
const saver = new Saver();

async function showEmbargoes(message) {
  const fresh = await fetchFragment(withQuery("/video/embargoes", { key }));
  find("#embargoes").replaceWith(fresh);
  dialog.close();
  find("[data-embargo]").focus();
  toast(message);
}

on("click", "[data-embargo]", () => {
  const { until = "", reason = "" } = find("#embargoes [data-until]")?.dataset ?? {};
  const form = find("form", dialog);
  [form.until.value, form.reason.value] = [until, reason];
  dialog.showModal();
});
on("click", "#embargo-terms [data-cancel]", () => dialog.close());
on("submit", "#embargo-terms form", (form, event) => {
  event.preventDefault();
  return saver.submit(find("[type=submit]", form), async () => {
    await callApi("POST", "/api/embargoes", { key, until: form.until.value || null, reason: form.reason.value });
    await showEmbargoes("Only admins see this video now.");
  });
});
on("click", "[data-lift]", (button) => {
  if (!confirm("Lift the embargo on this video and its copies?")) return;
  return saver.submit(button, async () => {
    const { embargoes } = await callApi("DELETE", withQuery("/api/embargoes", { key }));
    await showEmbargoes(embargoes.length ? "Lifted, but its catalogue record still hides it." : "Everybody can see this video again.");
  });
});
