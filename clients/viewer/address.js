// What a page's own address asks for. A token goes after the #, which is never sent anywhere.

export function asked() {
  return Object.fromEntries([...new URLSearchParams(location.search), ...new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"))]);
}

/** Never `server`: a link could then send the token elsewhere. */
export function apply(signer, values) {
  for (const name of ["channel", "lexicon", "signer", "background", "token", "transport", "captions"]) {
    if (values[name]) signer.setAttribute(name, values[name]);
    else signer.removeAttribute(name);
  }
}
