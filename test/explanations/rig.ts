import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll } from "vitest";

/** A mock chat endpoint for all of a file's tests. Each test sets `answer`, which works as it does for `receiver`. */
export async function useChatEndpoint() {
  const chat = { url: "", prompts: [], answer: () => [503] };
  const server = createServer(async (request, response) => {
    chat.prompts.push(await text(request));
    const [status, headers, body] = await chat.answer();
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterAll(() => {
    server.closeAllConnections();
    server.close();
  });
  chat.url = `http://127.0.0.1:${server.address().port}/v1`;
  return chat;
}
