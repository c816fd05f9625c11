// Starts the page of a file.

startTable();
draw(all("[data-chart]")).finally(() => data.reload && startReloading());
