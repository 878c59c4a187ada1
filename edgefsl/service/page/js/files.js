// Choosing and dropping image files and folders. Each file gets a `path`, such as "parts/good/1.jpg".

import { ApiError } from "./api.js";

const IMAGE_NAME = /\.(avif|bmp|gif|hei[cf]|jfif|jp2|jpe?g|mpo|p[bgnp]m|png|tiff?|webp)$/i;
const HIDDEN = /(^|\/)(\.|__MACOSX\/)/;

const withPath = (file, path) => Object.assign(file, { path });

/** A folder's other files are passed over. A file that was chosen by itself is always tried. */
function imagesAmong(files) {
  const images = files.filter(
    ({ path }) => !path.includes("/") || (IMAGE_NAME.test(path) && !HIDDEN.test(path)),
  );
  if (!images.length) throw new ApiError(400, { detail: "there are no images in that" });
  return images.sort((first, second) => first.path.localeCompare(second.path, "en", { numeric: true }));
}

export function pickFiles(action, { isFolder = false } = {}) {
  const picker = document.getElementById("file-picker");
  Object.assign(picker, { value: "", webkitdirectory: isFolder });
  picker.onchange = async () => {
    const files = [...picker.files].map((file) => withPath(file, file.webkitRelativePath || file.name));
    if (files.length) await action(imagesAmong(files));
  };
  picker.click();
}

/** The attributes that make an element take drops. */
export function dropTarget(action) {
  const mark = (event, isOver) => {
    event.preventDefault();
    event.stopPropagation(); // targets lie within each other
    event.currentTarget.toggleAttribute("data-dropping", isOver);
  };
  return {
    ondragover: (event) => mark(event, event.dataTransfer.types.includes("Files")),
    ondragleave: (event) => mark(event, false),
    ondrop: async (event) => {
      mark(event, false);
      const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
      if (items.length) await action(imagesAmong((await Promise.all(items.map(filesOfItem))).flat()));
    },
  };
}

function filesOfItem(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  return entry?.isDirectory ? filesOfEntry(entry) : withPath(file, file.name);
}

async function filesOfEntry(entry) {
  const call = (method) =>
    new Promise(method).catch(() => {
      throw new ApiError(400, { detail: `${entry.name} could not be read` });
    });
  if (entry.isFile) return withPath(await call(entry.file.bind(entry)), entry.fullPath.slice(1));
  const reader = entry.createReader();
  const children = [];
  // A reader gives a folder's entries a hundred at a time.
  for (let more; (more = await call(reader.readEntries.bind(reader))).length;) children.push(...more);
  return (await Promise.all(children.map(filesOfEntry))).flat();
}
