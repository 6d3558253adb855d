// server-everything has no setting for its address, and would listen on all interfaces.

const { Server } = require("node:net");

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ready) {
  return listen.call(this, Number(port), "127.0.0.1", ready);
};
