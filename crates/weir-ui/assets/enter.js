// @ts-check
// Asks again with the token that this browser has, unless that is the one which was just refused.
{
  const url = new URL(location.href);
  const token = localStorage.getItem("token");
  if (token && url.searchParams.get("token") !== token) {
    document.documentElement.className = "entering";
    url.searchParams.set("token", token);
    location.replace(url);
  }
}
