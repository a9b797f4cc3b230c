// The habits of habits.py on Node's http server. It prints its port.
import { createHash } from "node:crypto";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { inspect } from "node:util";
import { gzipSync } from "node:zlib";

let habit = {};
let quoted = "";

function readings(request, body) {
  const header = request.headers.authorization ?? request.headers["x-api-key"] ?? "";
  const [scheme, credential = scheme] = header.split(/\s+/);
  const url = new URL(request.url, `http://${request.headers.host}`);
  url.searchParams.sort();
  return {
    header,
    scheme,
    credential: /^basic$/i.test(scheme) ? Buffer.from(credential, "base64").toString() : credential,
    headers: JSON.stringify(request.rawHeaders),
    "sorted headers": inspect(request.headers, { sorted: true }),
    request: JSON.stringify({ method: request.method, url: request.url, headers: request.headers, body }),
    url: request.url,
    "parsed url": inspect({ path: url.pathname, query: url.searchParams }),
  };
}

function answer(request, response) {
  const cut = quoted.slice(0, habit.cut ?? undefined);
  const text = { same: cut, lower: cut.toLowerCase(), upper: cut.toUpperCase() }[habit.case];
  const form = ["json", "html"].find((each) => request.headers.accept?.includes(each)) ?? habit.form;
  const [type, page] = {
    text: ["text/plain", `Received ${text}`],
    json: ["application/json", JSON.stringify({ ok: habit.status === 200, detail: { received: text } })],
    html: ["text/html", `<pre>Received ${text.replace(/[&<>"'/=]/g, (each) => `&#${each.charCodeAt(0)};`)}</pre>`],
  }[form];
  const compress = habit.gzip === "always" || request.headers["accept-encoding"]?.includes("gzip");
  const body = compress ? gzipSync(page) : Buffer.from(page);
  response.writeHead(habit.status, {
    "Content-Type": `${type}; charset=utf-8`,
    "Content-Length": body.length,
    ETag: `W/"${body.length.toString(16)}-${createHash("sha1").update(body).digest("base64")}"`,
    ...(compress && { "Content-Encoding": "gzip" }),
    ...(habit.status === 302 && { Location: `/login?from=${encodeURIComponent(text)}` }),
    ...(habit.status === 401 && { "WWW-Authenticate": `Bearer error_description="${encodeURI(text)}"` }),
  });
  response.end(body);
}

const server = createServer(async (request, response) => {
  const body = await readText(request);
  if (request.url === "/habit") {
    response.end(quoted);
    [habit, quoted] = [JSON.parse(body), ""];
  } else {
    quoted = readings(request, body)[habit.quotes];
    answer(request, response);
  }
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
