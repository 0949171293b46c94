// A token or a sign-in link, which is shown once.
(() => {
  const [secret, copy] = ["secret", "copy"].map((id) => document.getElementById(id));
  if (!secret) return;
  // Or reloading would post the form again, and make a second one.
  history.replaceState(null, "", location.href);
  secret.addEventListener("focus", () => secret.select());
  copy.addEventListener("click", () => {
    secret.select();
    // navigator.clipboard is missing on plain HTTP.
    if (document.execCommand("copy")) copy.textContent = "Copied";
  });
})();
