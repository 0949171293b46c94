const domNode = document.getElementById("api");
// By default Swagger UI may send the schema's address to a validator on the internet.
SwaggerUIBundle({ domNode, url: domNode.dataset.schema, deepLinking: true, validatorUrl: null });

// Swagger UI skips a heading level, and puts a link inside each operation's button.
new MutationObserver(() => {
  for (const heading of domNode.querySelectorAll("h3.opblock-tag, .models h4")) heading.setAttribute("aria-level", 2);
  for (const link of domNode.querySelectorAll("button a[href]")) link.removeAttribute("href");
}).observe(domNode, { childList: true, subtree: true });
