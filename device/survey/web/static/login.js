// The login page. A login link has its token after the #, which browsers do not send.

async function logIn(link) {
  const headers = { "Content-Type": "application/json", "X-Survey": "page" };
  const body = JSON.stringify({ token: link.trim().split("#").pop() });
  const response = await fetch("/login", { method: "POST", headers, body });
  if (response.ok) return location.replace((await response.json()).next);
  Object.assign(document.querySelector("#toast"), {
    textContent: await response.text(),
    hidden: false,
  });
}

document.querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  logIn(document.querySelector("input").value);
};
if (location.hash) logIn(location.hash);
// A link that is opened in a tab which already shows this page does not load it again.
onhashchange = () => logIn(location.hash);
