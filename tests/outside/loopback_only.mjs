// Preloaded into a server that would listen on every interface. It prints the address that it got.
import { Server } from "node:net";

const { listen } = Server.prototype;

Server.prototype.listen = function (_port, onListening) {
  this.once("listening", () => console.log(JSON.stringify(this.address())));
  return listen.call(this, { host: "127.0.0.1", port: 0 }, onListening);
};
