// Light or dark: as the system has it, until the user chooses.

const THEME_KEY = "deltad.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const toggle = document.getElementById("theme");

function apply() {
  const dark = (localStorage.getItem(THEME_KEY) ?? (systemIsDark.matches && "dark")) === "dark";
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  toggle.textContent = dark ? "Light" : "Dark";
  toggle.title = `Switch to the ${dark ? "light" : "dark"} theme`;
}

export function switchTheme() {
  const wanted = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  if ((wanted === "dark") === systemIsDark.matches) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, wanted);
  apply();
}

export function startTheme() {
  toggle.onclick = switchTheme;
  systemIsDark.onchange = apply;
  apply();
}
