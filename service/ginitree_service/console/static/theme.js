// Sets the theme before the first paint, which a module would be too late for.
// The class is the one that the API reference's own styles look for.

document.documentElement.classList.toggle(
  "dark-mode",
  (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark",
);
