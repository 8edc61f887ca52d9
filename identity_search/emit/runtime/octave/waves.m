% Discrete Fourier transforms, and their cosine and sine parts, by FFT.

function y = wave_sums(x, name, step, period, first, lowest, count, one)
    % For each k below count, the sum over j of f(2 pi step (first + j) (lowest + k) / period) * x(j), from j = 0.
    % f is cos, sin, or exp of i times the angle. Where a period has more entries than the matrix of f, that is made.
    [rows, shape] = merged_axes(x, 1);
    terms = size(rows, 1);
    frequencies = step * (lowest + (0:count - 1).');
    if period <= 1 || period > terms * count || isempty(rows)
        angles = mod(frequencies * (first + (0:terms - 1)), period) * (2 * pi / period);
        if strcmp(name, 'exp')
            angles = 1i * angles;
        end
        y = reshape(one * feval(name, angles) * rows, [count, shape]);
        return
    end
    first = mod(first, period);
    rows = pad_rows(rows, first, mod(-first - terms, period));
    rows = reshape(sum(reshape(rows, period, [], size(rows, 2)), 2), period, []);
    if strcmp(name, 'sin')  % the first row has no part in the sines, and so must not round them
        rows(1, :) = 0 * rows(1, :);
    end
    spectrum = fft(rows, [], 1);
    y = spectrum(mod(-frequencies, period) + 1, :);
    if ~strcmp(name, 'exp')
        opposite = spectrum(mod(frequencies, period) + 1, :);
        if strcmp(name, 'cos')
            y = (y + opposite) / 2;
        else
            y = (y - opposite) / 2i;
        end
        y = y + 0 * spectrum(1, :);  % a NaN need not reach both parts of every entry by itself
        if isreal(rows)
            y = real(y);
        end
    end
    y = reshape(y, [count, shape]);
end
