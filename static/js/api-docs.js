const domNode = document.getElementById("api");
// By default Swagger UI may send the schema's address to a validator on the internet.
SwaggerUIBundle({ domNode, url: domNode.dataset.schema, deepLinking: true, validatorUrl: null });
