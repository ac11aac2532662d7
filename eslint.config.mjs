// scripts/lint-js says where the tools are, since the project has no node_modules of its own.
import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);
const globals = require('globals');

export default [
  { ignores: ['build/'] },
  require('@eslint/js').configs.recommended,
  { rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' } },
  { ignores: ['viewer/**'], languageOptions: { globals: globals.node } },
  { files: ['**/*.js'], ignores: ['viewer/**'], languageOptions: { sourceType: 'commonjs' } },
  // The driver's callbacks run inside the page.
  { files: ['tests/e2e/browser.js'], languageOptions: { globals: globals.browser } },
  {
    files: ['viewer/*.js'],
    languageOptions: { globals: globals.browser },
    rules: {
      'no-restricted-properties': [
        'error',
        ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({
          property,
          message: 'Names from a profile must stay text.',
        })),
      ],
    },
  },
];
