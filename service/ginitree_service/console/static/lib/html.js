// Markup as tagged templates. Interpolated values become text nodes, never HTML.

import { h, htm } from "../vendor/libraries.js";

export const html = htm.bind(h);
