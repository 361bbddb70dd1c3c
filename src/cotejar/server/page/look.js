// Not a module, so that the chosen look is set before anything is drawn.
document.documentElement.dataset.theme =
  localStorage.theme ?? (matchMedia("(prefers-contrast: more)").matches ? "contrast" : "light");
document.documentElement.dataset.size = localStorage.size ?? "normal";
