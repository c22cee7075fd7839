// Signs in, and shows the page that the address names.

import { messageOf, signedIn, signIn, signOut } from './api.js';
import { byId, h } from './dom.js';
import { groupPage } from './group.js';
import { groupsPage } from './groups.js';
import { keepLive } from './live.js';
import { empty } from './parts.js';
import { whatIfPage } from './whatif.js';

let visit = new AbortController();

/** @param {string} title @param {HTMLElement} element */
function show(title, element) {
  document.title = `${title} · Tideline`;
  byId('sign-out').hidden = !signedIn();
  byId('page').replaceChildren(element);
  byId('page').focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** @param {string} problem */
const signInPage = problem => h('div', { id: 'sign-in', class: 'card gate' },
  empty('Sign in', 'Run ', h('code', {}, 'tideline dashboard'), ' and open the link that it prints.'),
  problem && h('p', { class: 'notice bad' }, `Not signed in: ${problem.replace(/\.?$/, '.')}`));

async function route() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const token = /^#signin=(.*)/.exec(location.hash)?.[1];
  let problem = '';
  if (token !== undefined) {
    history.replaceState(null, '', '#/');
    problem = await signIn(token).then(() => '', messageOf);
  }
  if (signal.aborted) return;
  if (!signedIn()) return show('Sign in', signInPage(problem));
  const [, name = '', trying, query] = /^#\/groups\/([^/?]+)(\/whatif)?\/?(?:\?(.*))?$/.exec(location.hash) ?? [];
  const page = !name ? groupsPage(signal) : trying ? whatIfPage(name, signal) : groupPage(name, new URLSearchParams(query), signal);
  show(page.title, page.element);
  keepLive(page, name, signal);
}

addEventListener('hashchange', route);
addEventListener('signout', route);
addEventListener('storage', route); // another tab has signed in or out
byId('sign-out').addEventListener('click', signOut);
route();
