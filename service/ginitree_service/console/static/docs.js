// The API reference at /docs.

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  // By default the page would send the description's address to a validator on the internet.
  validatorUrl: null,
});
