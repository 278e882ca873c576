// The bare picture, for a browser source or a kiosk.

import { apply, asked } from "./address.js";
import "./glosscast.js";

const signer = document.createElement("glosscast-signer");
apply(signer, { captions: "off", ...asked() });
signer.addEventListener("state", ({ detail }) => {
  signer.classList.toggle("live", detail.state === "live");
  if (detail.error) console.warn(detail.error.message);
});
document.body.append(signer);
